"""The routes of a workflow that need its runs or the workers."""

import uuid

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions import verbs
from executions.api.inputs import ExecuteBody
from executions.api.representations import ExecutionSerializer
from executions.api.views import accepted
from executions.cluster.health import missing_worker_warning
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, Input
from nodepilot.core.api.views import describe, route
from nodepilot.core.errors import Conflict
from workflows.api.access import visible_workflow, workflow_for
from workflows.api.views import Workflows
from workflows.dependencies.api import ForceQuery, is_forced
from workflows.models import WorkflowVersion
from workflows.rights import Level
from workflows.verbs.editing import assign_cluster


class ClusterBody(Input):
    cluster = serializers.CharField(allow_blank=True)


class AssignedClusterSerializer(serializers.Serializer[None]):
    cluster = serializers.CharField()
    warning = serializers.CharField(allow_null=True, help_text="Set if no worker of that cluster is alive.")


class CancelledRunsSerializer(serializers.Serializer[None]):
    total = serializers.IntegerField()
    signalled = serializers.IntegerField()


class WorkflowsWithRuns(Workflows):
    @describe("Delete a workflow and its runs", query=ForceQuery)
    def destroy(self, request: Request, id: uuid.UUID) -> None:
        verbs.delete_workflow(self.user, visible_workflow(request, id), force=is_forced(request))

    @route("POST {id}/execute", "Start a run", ExecutionSerializer, body=ExecuteBody, status=202)
    def execute(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.RUN, "run this workflow")
        body = ExecuteBody.from_body(request, LARGE_BODY_BYTES)
        if (expected := body["expectedVersion"]) is not None:
            _require_version(workflow.latest if body["draft"] else workflow.published_version, expected)
        run = verbs.start(
            self.user,
            workflow,
            body["parameters"],
            timeout_seconds=body["timeoutSeconds"],
            draft=bool(body["draft"]),
            debug=bool(body["debug"]),
        )
        return accepted(run)

    @route("POST {id}/cancel-all", "Cancel all live runs", CancelledRunsSerializer)
    def cancel_all(self, request: Request, id: uuid.UUID) -> Response:
        count = verbs.cancel_all(self.user, visible_workflow(request, id))
        return Response({"total": count, "signalled": count})

    @route("PUT {id}/cluster", "Choose the cluster that runs it", AssignedClusterSerializer, body=ClusterBody)
    def cluster(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.MANAGE, "choose this workflow's cluster")
        assign_cluster(self.user, workflow, ClusterBody.from_body(request)["cluster"])
        return Response({"cluster": workflow.cluster, "warning": missing_worker_warning(workflow.cluster)})


def _require_version(version: WorkflowVersion | None, expected: int) -> None:
    if version and version.number != expected:
        raise Conflict(
            f"Nothing was started: you chose version {expected}, but version {version.number} would run now.",
            "workflow_version_conflict",
            currentVersion=version.number,
        )
