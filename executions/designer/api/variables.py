"""The route /api/workflows/{id}/variables: the values that the designer shows beside a template."""

import uuid
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from types import NoneType
from typing import Any

from django.db.models import Case, F, TextField, Value, When
from django.db.models.functions import Length
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.designer.api.steps import masked_result
from executions.models import Execution, Step
from executions.states import LIVE, WITH_RESULT, Status
from executions.wording import page_url
from nodepilot.core.api.fields import Choice, iso_utc
from nodepilot.core.api.views import ViewSet, route
from nodepilot.core.redaction import Redactor
from workflows.api.access import rights_of, workflow_for
from workflows.definition.problems import shorten
from workflows.definition.templates import Path, path_text
from workflows.definition.values import MISSING, Json, compact, parse, parse_or_missing, to_text
from workflows.models import GlobalVariable, Workflow
from workflows.resources.globals.values import current_redactor
from workflows.rights import Level

MOST_CHARACTERS = 120
MOST_PATHS = 100
LARGEST_RESULT = 1024 * 1024
"""A result of more characters, encrypted, is not opened to list its `json` paths."""

_TYPES = {str: "string", bool: "boolean", list: "list", dict: "object", NoneType: "null"}
_SCOPE = OpenApiParameter("scope", many=True, description="Loop ids, outermost first: adds their bodies.")

Shown = dict[str, str]


class KnownValueSerializer(serializers.Serializer[None]):
    text = serializers.CharField()
    type = Choice([*_TYPES.values(), "number"])


def _values_field() -> serializers.DictField:
    return serializers.DictField(child=KnownValueSerializer(), help_text="By the rest of the template.")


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


class Variables(ViewSet[Workflow]):
    @extend_schema(parameters=[_SCOPE])
    @route(
        "GET {id}/variables",
        "Read the globals, and the values of a workflow's last run",
        KnownValuesSerializer,
    )
    def variables(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "edit this workflow")
        rights, redactor = rights_of(request), current_redactor()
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
                "steps": [step for run in runs for step in _steps(run, redactor)],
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


def _about(run: Execution) -> dict[str, Shown]:
    about = {
        "id": str(run.pk),
        "url": page_url("execution", run.pk),
        "trigger": run.triggered_by,
        "workflow": run.workflow.name,
        "startedAt": iso_utc(run.admitted_at or run.created_at),
    }
    return {name: _show(text) for name, text in about.items()}


def _inputs(run: Execution) -> Iterator[tuple[str, Shown]]:
    inputs = parse(run.all_inputs_json)
    # Those that fell back on their default are only stored as the trigger's params.
    for params_json in run.steps.filter(type="manualTrigger").values_list("params_json", flat=True):
        inputs = parse(params_json or "{}") | inputs
    return _named((), inputs)


def _steps(run: Execution, redactor: Redactor) -> Iterator[dict[str, Any]]:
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
            "output": _show(output),
            "error": _show(error),
            "success": _show(status == Status.SUCCEEDED),
        }
        values.update(_named(("param",), parse(params_json or "{}")))
        typed = masked_result(sealed, redactor, "data", "items")
        values.update(_paths([(("json",), typed["data"] if "data" in typed else parse_or_missing(output))]))
        values.update(_paths([(("items",), typed.get("items", MISSING))]))
        yield {"scope": run.loops, "id": node_id, "values": values}


def _named(head: Path, values: Mapping[str, Json]) -> Iterator[tuple[str, Shown]]:
    """Every name, and the first paths below them."""
    named = [((*head, name), value) for name, value in islice(values.items(), MOST_PATHS)]
    return _paths(named, len(named) + MOST_PATHS)


def _paths(starts: list[tuple[Path, Json]], most: int = MOST_PATHS) -> Iterator[tuple[str, Shown]]:
    """The shallow ones first. An array's first item stands for the others."""
    waiting = deque(start for start in starts if start[1] is not MISSING)
    for _ in range(most):
        if not waiting:
            return
        path, value = waiting.popleft()
        yield path_text(path).removeprefix("."), _show(value)
        if isinstance(value, dict):
            keys = (key for key in value if len(key) <= MOST_CHARACTERS)
            waiting.extend(((*path, key), value[key]) for key in islice(keys, most))
        elif isinstance(value, list) and value:
            waiting.append(((*path, 0), value[0]))


def _show(value: Json) -> Shown:
    return {"text": _cut(value), "type": _TYPES.get(type(value), "number")}


def _cut(value: Json) -> str:
    return shorten(to_text(value), MOST_CHARACTERS)
