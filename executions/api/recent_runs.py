"""Figures about each workflow's latest runs, in two queries that never touch an older run."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Case, F, OuterRef, Subquery, When
from rest_framework import serializers

from executions.api.representations import StartedAt
from executions.models import Execution
from executions.states import Status
from nodepilot.core.api.fields import Milliseconds
from nodepilot.core.api.serializers import ModelSerializer
from workflows.models import Workflow

RECENT_RUNS = 20


@dataclass(frozen=True)
class RecentRuns:
    last: Execution | None = None
    total: int = 0
    succeeded: int = 0
    mean_duration: timedelta | None = None


class LastExecutionSerializer(ModelSerializer[Execution]):
    startedAt = StartedAt(source="*", read_only=True)
    durationMs = Milliseconds(source="duration", allow_null=True)

    class Meta:
        model = Execution
        fields = ["id", "status", "completedAt"]


class RunFiguresSerializer(serializers.Serializer[Workflow]):
    lastExecution = LastExecutionSerializer(source="recent_runs.last", allow_null=True)
    successCount = serializers.IntegerField(source="recent_runs.succeeded")
    totalCount = serializers.IntegerField(source="recent_runs.total")
    avgDurationMs = Milliseconds(source="recent_runs.mean_duration", allow_null=True)

    def load(self, workflows: Mapping[uuid.UUID, Workflow]) -> None:
        found = _recent_runs(list(workflows))
        for pk, workflow in workflows.items():
            vars(workflow)["recent_runs"] = found.get(pk, RecentRuns())


class _Aggregated(Subquery):
    """An aggregate of the column `figure` over a sliced subquery, which the ORM cannot express."""

    template = "(SELECT %(function)s(figure) FROM (%(subquery)s) recent)"


def _recent_runs(workflow_ids: Sequence[uuid.UUID]) -> dict[uuid.UUID, RecentRuns]:
    # A window function would read every run. Each of these subqueries reads the start of one index range.
    runs = Execution.objects.newest_of(OuterRef("pk"))
    one_if_succeeded = Case(When(status=Status.SUCCEEDED, then=1), default=0)
    successes = runs.values(figure=one_if_succeeded)[:RECENT_RUNS]
    durations = runs.values(figure=F("completed_at") - F("admitted_at"))[:RECENT_RUNS]
    rows = Workflow.objects.filter(pk__in=workflow_ids).values_list(
        "pk",
        Subquery(runs.values("pk")[:1]),
        _Aggregated(successes, function="COUNT"),
        _Aggregated(successes, function="SUM"),
        _Aggregated(durations, function="AVG"),
    )
    last_runs = Execution.objects.only("status", "created_at", "admitted_at", "completed_at").in_bulk(
        [row[1] for row in rows if row[1]]
    )
    return {
        pk: RecentRuns(last_runs.get(last_id), total or 0, succeeded or 0, mean_duration)
        for pk, last_id, total, succeeded, mean_duration in rows
    }
