"""The route that assigns a workflow to a django-q2 cluster."""

import uuid

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.cluster.health import missing_worker_warning
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.inputs import Input
from workflows.api.access import workflow_for
from workflows.rights import Level
from workflows.verbs.clusters import assign_cluster


class ClusterBody(Input):
    cluster = serializers.CharField(allow_blank=True)


class AssignedClusterSerializer(serializers.Serializer[None]):
    cluster = serializers.CharField()
    warning = serializers.CharField(allow_null=True, help_text="Set if no worker of that cluster is alive.")


class WorkflowCluster(APIView):
    @extend_schema(
        summary="Choose the cluster that runs it", request=ClusterBody, responses=AssignedClusterSerializer
    )
    def put(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.MANAGE, "choose this workflow's cluster")
        assign_cluster(caller(request), workflow, ClusterBody.from_body(request)["cluster"])
        return Response({"cluster": workflow.cluster, "warning": missing_worker_warning(workflow.cluster)})
