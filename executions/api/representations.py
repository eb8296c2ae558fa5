"""Runs and steps as the API shows them. Columns are listed by name, so no sealed one is loaded by chance."""

import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import Count, Q
from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from executions.api.inputs import NamedValues
from executions.cluster.shortages import SHORTEST_WAIT, Wait, waits_of
from executions.engine.step_state import is_cut
from executions.inputs import declared_by
from executions.masking.sealing import with_revealed
from executions.models import Execution, Step
from executions.states import WITH_RESULT, Status
from nodepilot.core.api.fields import Choice, Null, TextOrNull, Time, iso_utc
from nodepilot.core.api.pages import PageSerializer
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.errors import NotFound
from nodepilot.core.redaction import MASK
from workflows.definition.values import Json, compact, parse, to_text
from workflows.models import WorkflowVersion
from workflows.rights import Level, Rights

_RUN_COLUMNS = (
    *("workflow_id", "status", "outcome", "triggered_by", "error_message", "worker", "task", "mode", "scope"),
    *("created_at", "admitted_at", "completed_at"),
    *("version__number", "started_by__username", "parent__workflow__name", "parent__workflow__folder_id"),
)
_PAYLOAD_COLUMNS = ("inputs_json", "shared_inputs_id", "return_json")
_STEP_COLUMNS = (
    *("node_id", "name", "type", "alias", "target", "status", "reason", "started_at", "completed_at"),
    *("attempt_count", "failed_attempts_json", "output", "error", "params_json", "trace", "paused_at"),
    *("warnings_json", "error_line"),
)


@dataclass
class _StepTally:
    total: int = 0
    not_skipped: int = 0
    failed: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class _ShownRun:
    run: Execution
    steps: _StepTally
    with_payloads: bool = True
    parent: Execution | None = None
    """Only if the reader may see it."""
    waits: Sequence[Wait] = ()

    @cached_property
    def inputs(self) -> dict[str, Json] | None:
        return parse(self.run.all_inputs_json) if self.with_payloads else None

    @cached_property
    def result(self) -> dict[str, Json] | None:
        return parse(self.run.return_json or "null") if self.with_payloads else None

    @property
    def inputs_json(self) -> str | None:
        return None if self.inputs is None else compact(as_texts(self.inputs))

    @property
    def return_json(self) -> str | None:
        return None if self.result is None else compact(as_texts(self.result))


def as_texts(values: Mapping[str, Json]) -> dict[str, str]:
    """The original's clients expect every value to be text."""
    return {name: to_text(value) for name, value in values.items()}


def whole_params(step: Step) -> tuple[dict[str, Json], list[str]]:
    """The params that are stored whole for people, and the names of those that are cut for display."""
    params = parse(step.params_json or "{}")
    cut = [name for name, value in params.items() if is_cut(value)]
    return {name: value for name, value in params.items() if name not in cut}, cut


class StartedAt(Time):
    """Its source is a run. One that still waits for a worker or a slot shows when it was asked for."""

    def to_representation(self, value: Any) -> str:
        return iso_utc(value.admitted_at or value.created_at)


class FailedStepSerializer(serializers.Serializer[None]):
    stepId = serializers.CharField()
    stepName = serializers.CharField()


class FailedAttemptSerializer(serializers.Serializer[None]):
    number = serializers.IntegerField()
    at = Time()
    error = serializers.CharField()


class CapacityWaitSerializer(serializers.Serializer[Wait]):
    things = serializers.CharField(help_text='What is scarce, such as "run slots".')
    stepId = TextOrNull(source="step_id", help_text="Null if the whole run waits.")
    heldByWorkflowId = serializers.UUIDField(
        source="holder.id", allow_null=True, help_text="Who has most of them, if you may see that workflow."
    )
    heldByWorkflowName = TextOrNull(source="holder.name")


class ExecutionSerializer(serializers.Serializer[_ShownRun]):
    id = serializers.UUIDField(source="run.id")
    workflowId = serializers.UUIDField(source="run.workflow_id")
    version = serializers.IntegerField(source="run.version.number")
    status = Choice(Status, source="run.status")
    outcome = TextOrNull(source="run.shown_outcome")
    mode = Choice(Execution.Mode.values, source="run.mode")
    scope = serializers.ListField(
        child=serializers.CharField(), source="run.loops", help_text="The loops whose inline body it is."
    )
    startedAt = StartedAt(source="run", read_only=True)
    completedAt = Time(source="run.completed_at", allow_null=True)
    triggeredBy = serializers.CharField(source="run.triggered_by")
    errorMessage = TextOrNull(source="run.error_message")
    traceId = Null()
    spanId = Null()
    returnData = TextOrNull(source="return_json")
    inputParametersJson = TextOrNull(source="inputs_json")
    inputs = NamedValues(allow_null=True, help_text="What the caller gave, typed and masked.")
    result = NamedValues(
        allow_null=True, help_text="The return data, typed, and masked unless it is revealed to you."
    )
    startedByUsername = TextOrNull(source="run.started_by.username")
    parentExecutionId = serializers.UUIDField(source="parent.id", allow_null=True)
    parentWorkflowName = TextOrNull(source="parent.workflow.name")
    stepsTotal = serializers.IntegerField(source="steps.total")
    stepsCompleted = serializers.IntegerField(source="steps.not_skipped")
    failedSteps = serializers.SerializerMethodField(allow_null=True)
    worker = TextOrNull(source="run.worker")
    task = TextOrNull(source="run.task")
    waitsForCapacity = CapacityWaitSerializer(source="waits", many=True)

    @extend_schema_field(FailedStepSerializer(many=True))
    def get_failedSteps(self, shown: _ShownRun) -> list[dict[str, str]] | None:
        return shown.steps.failed or None


# Making one copies all its fields, which takes several times as long as showing a run.
_RUN = ExecutionSerializer()


class ExecutionPageSerializer(PageSerializer):
    items = ExecutionSerializer(many=True)
    isTotalExact = serializers.BooleanField(help_text="False if a search stopped counting at `total`.")


class StepSerializer(ModelSerializer[Step]):
    stepId = serializers.CharField(source="node_id")
    stepName = serializers.CharField(source="name")
    stepType = serializers.CharField(source="type")
    targetMachine = TextOrNull(source="target")
    inputJson = serializers.SerializerMethodField()
    output = serializers.SerializerMethodField()
    errorOutput = TextOrNull(source="error")
    warnings = serializers.ListField(child=serializers.CharField())
    failedAttempts = serializers.SerializerMethodField()
    variablesSnapshot = serializers.SerializerMethodField()
    traceOutput = TextOrNull(source="trace")
    outputParametersJson = serializers.SerializerMethodField()
    params = serializers.SerializerMethodField(help_text="Typed and masked, without those in `cutParams`.")
    cutParams = serializers.SerializerMethodField(help_text="The names of params that are too long to show.")
    outputVariable = TextOrNull(source="alias")
    customActivityKey = Null()
    customActivityVersion = Null()
    customActivityHash = Null()

    class Meta:
        model = Step
        fields = [
            "id",
            "status",
            "reason",
            "startedAt",
            "completedAt",
            "pausedAt",
            "attemptCount",
            "errorLine",
        ]

    def get_inputJson(self, step: Step) -> str | None:
        return (step.input_json or None) if self.context["with_inputs"] else None

    def get_outputParametersJson(self, step: Step) -> str | None:
        return compact(as_texts(parse(step.params_json))) if step.params_json else None

    @extend_schema_field(NamedValues)
    def get_params(self, step: Step) -> dict[str, Json]:
        return whole_params(step)[0]

    def get_cutParams(self, step: Step) -> list[str]:
        return whole_params(step)[1]

    def get_variablesSnapshot(self, step: Step) -> str | None:
        is_shown = self.context["with_inputs"] and step.variables_json
        return compact(as_texts(parse(step.variables_json))) if is_shown else None

    def get_output(self, step: Step) -> str | None:
        """Empty text is a result like any other. Null means that there is none."""
        return step.output if step.status in WITH_RESULT else step.output or None

    @extend_schema_field(FailedAttemptSerializer(many=True))
    def get_failedAttempts(self, step: Step) -> list[dict[str, Any]]:
        attempts = json.loads(step.failed_attempts_json or "[]")
        return [attempt | {"at": iso_utc(datetime.fromisoformat(attempt["at"]))} for attempt in attempts]


def show_executions(
    rights: Rights, ids: Sequence[uuid.UUID], *, with_payloads: bool = True, reveals: bool = False
) -> list[dict[str, Any]]:
    """In the order given, without those that have been deleted meanwhile."""
    runs = (
        Execution.objects.select_related("version", "started_by", "parent__workflow")
        .only(*_RUN_COLUMNS, *(_PAYLOAD_COLUMNS if with_payloads else ()))
        .in_bulk(ids)
    )
    if reveals:
        _reveal_to_caller(rights, runs)
    tallies = _tally_steps(ids)
    long_ago = timezone.now() - SHORTEST_WAIT
    # Spares a client that polls one short run two queries each time.
    is_young = len(runs) == 1 and all(run.created_at > long_ago for run in runs.values())
    may_wait = [pk for pk, run in runs.items() if run.is_live and not is_young]
    waits = waits_of(rights, may_wait) if may_wait else {}
    return [
        _RUN.to_representation(
            _ShownRun(
                runs[pk], tallies[pk], with_payloads, _visible_parent(rights, runs[pk]), waits.get(pk, ())
            )
        )
        for pk in ids
        if pk in runs
    ]


def show_execution(rights: Rights, execution_id: uuid.UUID) -> dict[str, Any]:
    for shown in show_executions(rights, [execution_id], reveals=True):
        return shown
    raise NotFound(f"There is no run {execution_id}.")


def show_new_execution(run: Execution) -> dict[str, Any]:
    """As it was stored. Reading it again would race with the worker that is already on its way."""
    run.version = WorkflowVersion(pk=run.version_id, number=declared_by(run.version_id).number)
    return _RUN.to_representation(_ShownRun(run, _StepTally()))


def show_steps(execution_id: uuid.UUID, *, with_inputs: bool = True) -> list[dict[str, Any]]:
    """A step's input is its config with the templates filled in, scripts included."""
    columns = (*_STEP_COLUMNS, "input_json", "variables_json") if with_inputs else _STEP_COLUMNS
    shown = StepSerializer(context={"with_inputs": with_inputs})
    return [shown.to_representation(s) for s in Step.objects.filter(execution=execution_id).only(*columns)]


def execution_with_steps(execution_id: uuid.UUID) -> dict[str, Any]:
    """The API's Execution plus `steps`, in plain JSON types. It checks no permission."""
    return show_execution(Rights(None), execution_id) | {"steps": show_steps(execution_id)}


def _reveal_to_caller(rights: Rights, runs: Mapping[uuid.UUID, Execution]) -> None:
    """Without a user it is the command line. A child run's caller is its parent."""
    with_mask = [pk for pk, run in runs.items() if MASK in run.return_json]
    own = Execution.objects.filter(pk__in=with_mask, started_by=rights.user, depth=0, scope="").exclude(
        sealed_return=""
    )
    for pk, masked, sealed in own.values_list("pk", "return_json", "sealed_return"):
        runs[pk].return_json = with_revealed(masked, sealed)


def _visible_parent(rights: Rights, run: Execution) -> Execution | None:
    return run.parent if run.parent and rights.level(run.parent.workflow) >= Level.VIEW else None


def _tally_steps(ids: Sequence[uuid.UUID]) -> dict[uuid.UUID, _StepTally]:
    tallies = {pk: _StepTally() for pk in ids}
    steps = Step.objects.filter(execution__in=ids)
    counts = steps.values("execution").annotate(
        total=Count("*"), not_skipped=Count("status", filter=~Q(status=Status.SKIPPED))
    )
    for row in counts:
        tallies[row["execution"]] = _StepTally(row["total"], row["not_skipped"])
    for pk, node_id, name in steps.filter(status=Status.FAILED).values_list("execution", "node_id", "name"):
        tallies[pk].failed.append({"stepId": node_id, "stepName": name})
    return tallies
