"""The route /api/workflows/{id}/variables: the values that the designer shows beside a template."""

import json
import re
import uuid
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from django.db.models import Case, F, TextField, Value, When
from django.db.models.functions import Length
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.links import page_url
from executions.models import Execution, Step
from executions.sealing import unseal_with
from executions.states import LIVE, WITH_RESULT, Status
from nodepilot.core.api.fields import iso_utc
from nodepilot.core.crypto import Undecryptable
from nodepilot.core.redaction import Redactor
from workflows.api.access import rights_of, workflow_for
from workflows.definition.problems import shorten
from workflows.definition.values import MISSING, Json, compact, parse_or_missing, to_text
from workflows.models import GlobalVariable, Workflow
from workflows.rights import Level

MOST_CHARACTERS = 120
MOST_PATHS = 100
LARGEST_RESULT = 1024 * 1024
"""A result of more characters, encrypted, is not opened to list its `json` paths."""

_NAME = re.compile(r"[\w-]+")


def _values_field() -> serializers.DictField:
    return serializers.DictField(child=serializers.CharField(), help_text="By the rest of the template.")


class KnownGlobalSerializer(serializers.Serializer[None]):
    name = serializers.CharField()
    value = serializers.CharField()
    description = serializers.CharField()


class KnownStepSerializer(serializers.Serializer[None]):
    scope = serializers.ListField(child=serializers.CharField())
    id = serializers.CharField()
    values = _values_field()


class KnownValuesSerializer(serializers.Serializer[None]):
    """Every value is masked and cut short."""

    globals = KnownGlobalSerializer(many=True)
    inputs = _values_field()
    run = _values_field()
    steps = KnownStepSerializer(many=True)


class Variables(APIView):
    @extend_schema(
        summary="Read the globals, and the values of a workflow's last run",
        parameters=[
            OpenApiParameter("scope", many=True, description="Loop ids, outermost first: adds their bodies.")
        ],
        responses=KnownValuesSerializer,
    )
    def get(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "edit this workflow")
        rights = rights_of(request)
        runs = list(_last_runs(workflow, request.query_params.getlist("scope")))
        return Response(
            {
                "globals": [
                    {"name": each.name, "value": _cut(each.shown_value), "description": each.description}
                    for each in rights.visible(GlobalVariable)
                    if rights.may_use(each)
                ],
                "inputs": {path: value for run in runs for path, value in _inputs(run)},
                "run": _about(runs[0]) if runs else {},
                "steps": [step for run in runs for step in _steps(run)],
            }
        )


def _last_runs(workflow: Workflow, loops: Sequence[str]) -> Iterator[Execution]:
    """The last run that came to its end, then the first item of each loop in it."""
    ended = workflow.executions.whole().exclude(status__in=[*LIVE, Status.SKIPPED])
    run = ended.order_by("-created_at").first()
    for depth in range(1, len(loops) + 1):
        if run:
            yield run
            run = run.children.filter(scope=compact(loops[:depth])).order_by("item_index").first()
    if run:
        yield run


def _about(run: Execution) -> dict[str, str]:
    return {
        "id": str(run.pk),
        "url": page_url("execution", run.pk),
        "trigger": _cut(run.triggered_by),
        "workflow": _cut(run.workflow.name),
        "startedAt": iso_utc(run.admitted_at or run.created_at),
    }


def _inputs(run: Execution) -> Iterator[tuple[str, str]]:
    inputs = json.loads(run.inputs_json)
    # Those that fell back on their default are only stored as the trigger's params.
    for params_json in run.steps.filter(type="manualTrigger").values_list("params_json", flat=True):
        inputs = json.loads(params_json or "{}") | inputs
    for name, text in _nameable(inputs):
        data = parse_or_missing(text)
        yield from _paths(name, data if isinstance(data, dict | list) else text)


def _steps(run: Execution) -> Iterator[dict[str, Any]]:
    if_small = Case(
        When(size__lte=LARGEST_RESULT, then=F("sealed_result")), default=Value(""), output_field=TextField()
    )
    rows = (
        Step.objects.filter(execution=run, status__in=WITH_RESULT)
        .alias(size=Length("sealed_result"))
        .values_list("node_id", "status", "output", "error", "params_json", if_small)
    )
    for node_id, status, output, error, params_json, sealed in rows.iterator(chunk_size=20):
        values = {
            "output": _cut(output),
            "error": _cut(error),
            "success": compact(status == Status.SUCCEEDED),
        }
        values |= {f"param.{name}": _cut(text) for name, text in _nameable(json.loads(params_json or "{}"))}
        values |= _paths("json", _typed_data(output, sealed))
        yield {"scope": run.loops, "id": node_id, "values": values}


def _typed_data(masked_output: str, sealed: str) -> Json:
    """What `{{step.json}}` reads, masked. Typed data is only stored encrypted, with the secrets in it."""
    secrets: set[str] = set()
    with suppress(Undecryptable):
        result = unseal_with(sealed, secrets) if sealed else {}
        if "data" in result:
            return Redactor(secrets).mask_json(result["data"])
    return parse_or_missing(masked_output)


def _paths(head: str, data: Json) -> Iterator[tuple[str, str]]:
    """The shallow ones first. An array's first item stands for the others."""
    waiting = deque([] if data is MISSING else [(head, data)])
    for _ in range(MOST_PATHS):
        if not waiting:
            return
        path, value = waiting.popleft()
        yield path, _cut(value)
        if isinstance(value, dict):
            waiting.extend((f"{path}.{key}", item) for key, item in _nameable(value))
        elif isinstance(value, list) and value:
            waiting.append((f"{path}[0]", value[0]))


def _nameable(values: Mapping[str, Json]) -> Iterator[tuple[str, Json]]:
    """The entries that a template can name."""
    return islice((entry for entry in values.items() if _NAME.fullmatch(entry[0])), MOST_PATHS)


def _cut(value: Json) -> str:
    return shorten(to_text(value), MOST_CHARACTERS)
