"""A run's progress, of which a poll repeats only what can still change."""

import uuid
from typing import Any

from django.db.models.functions import Left
from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.api.representations import ExecutionSerializer, show_executions
from executions.cluster.health import live_clusters
from executions.models import Execution, Step
from executions.states import Status
from nodepilot.core.api.fields import Choice, Time, iso_utc
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.views import ViewSet, describe, one_of
from nodepilot.core.errors import NotFound
from workflows.api.access import rights_of
from workflows.definition.structure import MOST_NODES

_MOST_REASON_CHARACTERS = 200
_COLUMNS = ("position", "node_id", "status", "started_at", "completed_at", "attempt_count", "is_partial")


class _ProgressQuery(Input):
    # Steps are committed later than the times that they carry, so a time as the cursor would miss some.
    settled = serializers.RegexField(
        r"^[0-9a-f]+$",
        max_length=MOST_NODES // 4,
        default="0",
        help_text="A hexadecimal number with a bit set for the position of each step that was seen ended.",
    )


class WatchedRunSerializer(ExecutionSerializer):
    lacksWorker = serializers.BooleanField()
    parentWorkflowId = serializers.UUIDField(allow_null=True)
    pausedChildId = serializers.UUIDField(allow_null=True)


class StepProgressSerializer(serializers.Serializer[object]):
    position = serializers.IntegerField()
    nodeId = serializers.CharField(source="node_id")
    status = Choice(Status)
    reason = serializers.CharField(source="reason_beginning")
    startedAt = Time(source="started_at", allow_null=True)
    completedAt = Time(source="completed_at", allow_null=True)
    attempts = serializers.IntegerField(source="attempt_count")
    isPartial = serializers.BooleanField(source="is_partial")


class ProgressSerializer(serializers.Serializer[None]):
    run = WatchedRunSerializer()
    steps = StepProgressSerializer(many=True)
    now = Time()


class Progress(ViewSet[Execution]):
    @describe("Poll a run", ProgressSerializer, query=_ProgressQuery)
    def retrieve(self, request: Request, id: uuid.UUID) -> Response:
        run = visible_run(request, id)
        settled = int(_ProgressQuery.from_query(request)["settled"], 16)
        # The run is read before its steps, so that one that has ended never shows steps that have not.
        for shown in show_executions(rights_of(request), [run.pk], with_payloads=False):
            more = {
                "lacksWorker": run.is_live and not live_clusters().filter(name=run.cluster).exists(),
                "parentWorkflowId": _parent_workflow(shown["parentExecutionId"]),
                "pausedChildId": _paused_child(run),
            }
            steps = _unsettled_steps(run, settled)
            return Response({"run": shown | more, "steps": steps, "now": iso_utc(timezone.now())})
        raise NotFound(f"There is no run {id}.")


def visible_run(request: Request, run_id: uuid.UUID) -> Execution:
    runs = Execution.objects.visible_with(rights_of(request)).select_related("workflow")
    return one_of(runs.only("status", "mode", "cluster", "workflow__folder_id"), run_id)


def _parent_workflow(parent_id: str | None) -> uuid.UUID | None:
    if parent_id is None:
        return None
    return Execution.objects.filter(pk=parent_id).values_list("workflow", flat=True).first()


def _paused_child(run: Execution) -> uuid.UUID | None:
    """A breakpoint in a loop's body pauses the child, while this run only seems to be busy."""
    if not (run.is_live and run.mode == Execution.Mode.DEBUG):
        return None
    children = Execution.objects.filter(parent=run, workflow=run.workflow_id).live()
    return children.filter(steps__status=Status.PAUSED).values_list("pk", flat=True).first()


def _unsettled_steps(run: Execution, settled: int) -> list[dict[str, Any]]:
    steps = Step.objects.filter(execution=run).order_by()
    positions = [each for each in steps.values_list("position", flat=True) if not settled >> each & 1]
    reason = Left("reason", _MOST_REASON_CHARACTERS)
    rows = steps.filter(position__in=positions).values(*_COLUMNS, reason_beginning=reason)
    return list(map(StepProgressSerializer().to_representation, rows))
