"""The routes that read the journals of agent steps."""

import uuid

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.api.views import visible_run
from executions.models.agents import AgentEvent, AgentRun
from nodepilot.core.api.fields import Guid, TextOrNull, Time, iso_utc
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import describe, route
from nodepilot.core.errors import NotFound
from workflows.api.access import RightsViewSet
from workflows.rights import Level

MOST_EVENTS = 500


class AgentRunQuery(Input):
    executionId = Guid()


class AgentEventQuery(Input):
    after = serializers.IntegerField(
        min_value=0, max_value=2**31 - 1, default=0, help_text="The last sequence seen."
    )
    pageSize = serializers.IntegerField(
        min_value=1, default=200, help_text=f"At most {MOST_EVENTS} are sent."
    )


class AgentRunSerializer(ModelSerializer[AgentRun]):
    workflowExecutionId = serializers.UUIDField(source="execution_id")
    stepId = serializers.CharField(source="node_id")
    status = serializers.CharField(source="shown_status", help_text=", ".join(AgentRun.Status.values))
    completedAt = serializers.SerializerMethodField(allow_null=True)

    class Meta:
        model = AgentRun
        fields = [
            *("id", "startedAt", "result", "error", "outcome", "outcomeReason"),
            *("modelCalls", "toolCalls", "delegations", "inputTokens", "outputTokens"),
        ]

    @extend_schema_field(Time)
    def get_completedAt(self, run: AgentRun) -> str | None:
        return None if run.shown_status == AgentRun.Status.RUNNING else iso_utc(run.last_event_at)


class AgentEventSerializer(serializers.Serializer[AgentEvent]):
    agentRunId = serializers.UUIDField(source="run_id")
    sequence = serializers.IntegerField()
    timestamp = Time(source="at")
    memberId = TextOrNull(source="member_id")
    kind = serializers.CharField(help_text=", ".join(AgentEvent.Kind.values))
    toolName = TextOrNull(source="tool_name")
    content = serializers.SerializerMethodField(help_text="Mostly empty unless you may edit the workflow.")

    def get_content(self, event: AgentEvent) -> str:
        return "" if event.is_for_editors and not self.context["may_edit"] else event.content


class AgentRuns(RightsViewSet[AgentRun]):
    serializer_class = AgentRunSerializer

    @describe("List a run's agent journals", AgentRunSerializer(many=True), query=AgentRunQuery)
    def list(self, request: Request) -> Response:
        run = visible_run(request, AgentRunQuery.from_query(request)["executionId"])
        return self.show(AgentRun.objects.filter(execution=run).with_shown_status(), many=True)

    @route("GET {id}/events", "Read an agent journal", AgentEventSerializer(many=True), query=AgentEventQuery)
    def events(self, request: Request, id: uuid.UUID) -> Response:
        if (workflow := self.rights.workflows().filter(executions__agent_runs=id).first()) is None:
            raise NotFound(f"There is no agent run {id}.")
        query = AgentEventQuery.from_query(request)
        events = AgentEvent.objects.filter(run=id, sequence__gt=query["after"])
        context = {"may_edit": self.rights.level(workflow) >= Level.EDIT}
        page = events[: min(query["pageSize"], MOST_EVENTS)]
        return Response(AgentEventSerializer(page, many=True, context=context).data)
