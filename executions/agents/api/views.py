"""The routes that read the journals of agent steps."""

import uuid

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.models import Execution
from executions.models.agents import AgentEvent, AgentRun
from nodepilot.core.api.fields import Guid, TextOrNull, Time, iso_utc
from nodepilot.core.api.inputs import Input
from nodepilot.core.errors import NotFound
from workflows.api.access import rights_of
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


class AgentRunSerializer(serializers.Serializer[AgentRun]):
    id = serializers.UUIDField()
    workflowExecutionId = serializers.UUIDField(source="execution_id")
    stepId = serializers.CharField(source="node_id")
    status = serializers.CharField(source="shown_status", help_text=", ".join(AgentRun.Status.values))
    startedAt = Time(source="started_at")
    completedAt = serializers.SerializerMethodField(allow_null=True)
    result = TextOrNull()
    error = TextOrNull()
    modelCalls = serializers.IntegerField(source="model_calls")
    toolCalls = serializers.IntegerField(source="tool_calls")
    delegations = serializers.IntegerField()
    inputTokens = serializers.IntegerField(source="input_tokens", allow_null=True)
    outputTokens = serializers.IntegerField(source="output_tokens", allow_null=True)
    outcome = serializers.CharField()
    outcomeReason = TextOrNull(source="outcome_reason")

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


class AgentRuns(APIView):
    @extend_schema(
        summary="List a run's agent journals",
        parameters=[AgentRunQuery],
        responses=AgentRunSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        execution_id = AgentRunQuery.from_query(request)["executionId"]
        visible = Execution.objects.filter(rights_of(request).workflow_filter(through="workflow__"))
        if not visible.filter(pk=execution_id).exists():
            raise NotFound(f"There is no run {execution_id}.")
        runs = AgentRun.objects.filter(execution=execution_id).with_shown_status()
        return Response([AgentRunSerializer(run).data for run in runs])


class AgentEvents(APIView):
    @extend_schema(
        summary="Read an agent journal",
        parameters=[AgentEventQuery],
        responses=AgentEventSerializer(many=True),
    )
    def get(self, request: Request, id: uuid.UUID) -> Response:
        rights = rights_of(request)
        if (workflow := rights.workflows().filter(executions__agent_runs=id).first()) is None:
            raise NotFound(f"There is no agent run {id}.")
        query = AgentEventQuery.from_query(request)
        events = AgentEvent.objects.filter(run=id, sequence__gt=query["after"])
        shown = AgentEventSerializer(context={"may_edit": rights.level(workflow) >= Level.EDIT})
        return Response(
            [shown.to_representation(each) for each in events[: min(query["pageSize"], MOST_EVENTS)]]
        )
