"""What the designer's routes answer with."""

from rest_framework import serializers

from executions.api.representations import ExecutionSerializer, FailedAttemptSerializer
from executions.models import Execution
from executions.states import Status
from nodepilot.core.api.fields import Choice, Time
from workflows.definition.problems import Level


class FindingSerializer(serializers.Serializer[None]):
    level = Choice(Level)
    code = serializers.CharField()
    message = serializers.CharField()
    node = serializers.CharField(allow_null=True)
    edge = serializers.CharField(allow_null=True)
    field = serializers.CharField(allow_null=True)


class RunParameterSerializer(serializers.Serializer[None]):
    name = serializers.CharField()
    type = serializers.CharField(help_text="As declared, or `secret` if its name says so.")
    description = serializers.CharField()
    required = serializers.BooleanField()  # type: ignore[assignment]
    default = serializers.JSONField(allow_null=True, help_text="Null for none, and for a secret's.")
    options = serializers.ListField()


class RunFormSerializer(serializers.Serializer[None]):
    title = serializers.CharField()
    description = serializers.CharField()
    parameters = RunParameterSerializer(many=True)


class WatchedRunSerializer(ExecutionSerializer):
    mode = Choice(Execution.Mode.values)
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


class TextPageSerializer(serializers.Serializer[None]):
    text = serializers.CharField()
    pages = serializers.IntegerField()


class StepDetailsSerializer(serializers.Serializer[None]):
    target = serializers.CharField()
    reason = serializers.CharField()
    failedAttempts = FailedAttemptSerializer(many=True)
    errorLine = serializers.IntegerField(allow_null=True)
    warnings = serializers.ListField(child=serializers.CharField())
    withheld = serializers.DictField(child=serializers.CharField(), help_text="Why a param cannot be read.")
    texts = serializers.DictField(child=TextPageSerializer(), help_text="The first page of each.")
    variables = serializers.DictField(allow_null=True)


class ChildRunSerializer(serializers.Serializer[object]):
    id = serializers.UUIDField()
    workflowId = serializers.UUIDField(source="workflow")
    workflowName = serializers.CharField(source="workflow__name")
    itemIndex = serializers.IntegerField(source="item_index", allow_null=True)
    status = Choice(Status)


class ChildRunPageSerializer(serializers.Serializer[None]):
    items = ChildRunSerializer(many=True)
    pages = serializers.IntegerField()
