"""One step of a run. Its texts and child runs come in pages."""

import uuid
from typing import Any

from django.db.models import Case, Q, QuerySet, When
from django.db.models.functions import Length, Substr
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.api.representations import FailedAttemptSerializer
from executions.designer.api.progress import visible_run
from executions.engine.step_state import MOST_SHOWN_CHARACTERS, readable_result
from executions.models import Execution, Step
from executions.models.runs import ALL_INPUTS_JSON
from executions.states import WITH_RESULT, Status
from nodepilot.core.api.fields import Choice
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.views import ViewSet, route
from nodepilot.core.crypto import Undecryptable
from nodepilot.core.errors import Forbidden, NotFound
from nodepilot.core.fields import storable
from nodepilot.core.redaction import Redactor
from workflows.api.access import may_read_configs, rights_of
from workflows.definition.structure import MOST_NODES
from workflows.definition.values import MISSING, Json, indented, parse
from workflows.resources.globals.values import current_redactor

PAGE_CHARACTERS = 20_000
PAGE_CHILDREN = 25

_RUN_TEXTS = {"inputs": "all_inputs", "returned": "return_json"}
_STEP_TEXTS = {
    "error": "error",
    "output": "output",
    "params": "params_json",
    "input": "input_json",
    "trace": "trace",
}
_STEP_TEXT_NAMES = (*_STEP_TEXTS, "items")


class _PageQuery(Input):
    page = serializers.IntegerField(min_value=1, max_value=100_000, default=1)


class _RunTextQuery(_PageQuery):
    name = Choice(_RUN_TEXTS, default="returned")


class _StepTextQuery(_PageQuery):
    name = Choice(_STEP_TEXT_NAMES, default="output")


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


class Steps(ViewSet[Execution]):
    @route("GET {id}/steps/<int:position>", "Read a step", StepDetailsSerializer)
    def details(self, request: Request, id: uuid.UUID, position: int) -> Response:
        run = visible_run(request, id)
        row = _step_row(run, position)
        step = row.values("target", "reason", "failed_attempts_json", "warnings_json", "error_line").get()
        paused = row.filter(status=Status.PAUSED).values_list("variables_json", flat=True)
        variables = paused.first() if may_read_configs(rights_of(request), run.workflow) else None
        whole = _whole_result(row)
        texts = {name: _step_text(row, whole, name, 1) for name in _readable_texts(request, run)}
        return Response(
            {
                "target": step["target"],
                "reason": step["reason"],
                "failedAttempts": parse(step["failed_attempts_json"] or "[]"),
                "errorLine": step["error_line"],
                "warnings": parse(step["warnings_json"] or "[]"),
                "withheld": whole.get("withheld", {}),
                "texts": texts,
                "variables": parse(variables) if variables else None,
            }
        )

    @route(
        "GET {id}/steps/<int:position>/text",
        "Read a page of a step's text",
        TextPageSerializer,
        query=_StepTextQuery,
    )
    def step_text(self, request: Request, id: uuid.UUID, position: int) -> Response:
        run, query = visible_run(request, id), _StepTextQuery.from_query(request)
        if query["name"] not in _readable_texts(request, run):
            raise Forbidden("Only those who may edit the workflow see a step's input.")
        row = _step_row(run, position)
        return Response(_step_text(row, _whole_result(row), query["name"], query["page"]))

    @route("GET {id}/text", "Read a page of a run's text", TextPageSerializer, query=_RunTextQuery)
    def run_text(self, request: Request, id: uuid.UUID) -> Response:
        run, query = visible_run(request, id), _RunTextQuery.from_query(request)
        row = Execution.objects.filter(pk=run.pk).alias(all_inputs=ALL_INPUTS_JSON)
        return Response(_text_page(row, _RUN_TEXTS[query["name"]], query["page"]))

    @route(
        "GET {id}/steps/<int:position>/children",
        "List a step's child runs",
        ChildRunPageSerializer,
        query=_PageQuery,
    )
    def children(self, request: Request, id: uuid.UUID, position: int) -> Response:
        """The runs that a step started, the failed ones first."""
        run, page = visible_run(request, id), _PageQuery.from_query(request)["page"]
        visible = Execution.objects.visible_with(rights_of(request))
        children = visible.filter(parent=run, parent_position=position)
        failed_first = Case(When(status=Status.FAILED, then=0), default=1)
        rows = children.order_by(failed_first, "item_index", "created_at").values(
            "id", "workflow", "workflow__name", "item_index", "status"
        )
        shown = rows[(page - 1) * PAGE_CHILDREN : page * PAGE_CHILDREN]
        items = list(map(ChildRunSerializer().to_representation, shown))
        return Response({"items": items, "pages": _pages(children.count(), PAGE_CHILDREN)})


def masked_result(sealed: str, redactor: Redactor, *keys: str) -> dict[str, Json]:
    """Those of the keys that an encrypted result has. The secrets that a result holds are sealed with it."""
    try:
        result = vars(readable_result(Step(sealed_result=sealed), redactor)) if sealed else {}
    except Undecryptable:
        return {}
    return {key: result[key] for key in keys if result.get(key, MISSING) is not MISSING}


def _readable_texts(request: Request, run: Execution) -> list[str]:
    # The input would give away the config that the definition masks for this caller.
    with_input = may_read_configs(rights_of(request), run.workflow)
    return [name for name in _STEP_TEXT_NAMES if with_input or name != "input"]


def _step_row(run: Execution, position: int) -> QuerySet[Step]:
    row = Step.objects.filter(execution=run, position=position)
    if position >= MOST_NODES or not row.exists():
        raise NotFound(f"Step {position} of this run has not started.")
    return row


def _whole_result(row: QuerySet[Step]) -> dict[str, Json]:
    """A script's items, and the whole of an output or error that is stored cut for display."""
    is_cut = Q(output_length__gt=MOST_SHOWN_CHARACTERS) | Q(error_length__gt=MOST_SHOWN_CHARACTERS)
    ended = row.filter(status__in=WITH_RESULT).alias(
        output_length=Length("output"), error_length=Length("error")
    )
    sealed = ended.filter(is_cut | Q(type="runScript")).values_list("sealed_result", flat=True).first()
    return masked_result(sealed, current_redactor(), "output", "error", "items", "withheld") if sealed else {}


def _step_text(row: QuerySet[Step], whole: dict[str, Json], name: str, page: int) -> dict[str, Any]:
    if name == "items":
        text = indented(whole[name]) if name in whole else ""
    elif name in whole:
        text = whole[name]
    else:
        return _text_page(row, _STEP_TEXTS[name], page)
    part = text[(page - 1) * PAGE_CHARACTERS : page * PAGE_CHARACTERS]
    return {"text": storable(part), "pages": _pages(len(text), PAGE_CHARACTERS)}


def _text_page(row: QuerySet[Any], column: str, page: int) -> dict[str, Any]:
    """Cut in the database, so that a request never loads more than it shows."""
    part = Substr(column, (page - 1) * PAGE_CHARACTERS + 1, PAGE_CHARACTERS)
    text, length = row.values_list(part, Length(column)).first() or ("", 0)
    return {"text": text, "pages": _pages(length, PAGE_CHARACTERS)}


def _pages(count: int, size: int) -> int:
    return -(-count // size)
