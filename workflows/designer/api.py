"""The routes that serve the designer while a workflow is open, and change with it."""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import cache, partial
from typing import Any, NamedTuple
from zoneinfo import available_timezones

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.fields import Choice, Text
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, Input
from nodepilot.core.api.views import ViewSet, describe, route, routes
from nodepilot.core.errors import NotFound
from nodepilot.core.fields import storable
from workflows.api.access import folder_path, rights_of, visible_workflow, workflow_for
from workflows.api.representations import WorkflowRowSerializer, show_workflow_rows
from workflows.definition import problems
from workflows.definition.catalog import NodeType, catalog
from workflows.definition.edits.following import follow, follow_copies
from workflows.definition.parameters import Parameter, declared_parameters, is_secret_input, trigger_text
from workflows.definition.problems import BrokenDefinition, shorten
from workflows.definition.reading import write_definition
from workflows.models import Workflow
from workflows.resources.registry import Kind, named_kinds
from workflows.rights import Level, Rights
from workflows.verbs.editing import check, parse_definition, refusal_for

MOST_PROBLEMS = 5000


class DefinitionBody(Input):
    definitionJson = Text()


class EditBody(Input):
    beforeJson = Text()
    definitionJson = Text()
    copies = serializers.DictField(
        child=Text(),
        default=None,
        help_text="For a paste: the free names, by those of the originals.",
    )


class FollowedSerializer(serializers.Serializer[None]):
    definitionJson = serializers.CharField()
    surprises = serializers.ListField(child=serializers.CharField())


class _VersionQuery(Input):
    draft = serializers.BooleanField(default=False)


class FindingSerializer(serializers.Serializer[None]):
    level = Choice(problems.Level)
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


class OpenWorkflows(ViewSet[Workflow]):
    @describe("Read a workflow without its definition", WorkflowRowSerializer)
    def retrieve(self, request: Request, id: uuid.UUID) -> Response:
        """The workflow without its definition, to notice when someone else locks, saves or publishes it."""
        for row in show_workflow_rows(rights_of(request), [visible_workflow(request, id).pk]):
            return Response(row)
        raise NotFound("This workflow has been deleted.")

    @route("POST {id}/validate", "Validate a definition", FindingSerializer(many=True), body=DefinitionBody)
    def validate(self, request: Request, id: uuid.UUID) -> Response:
        """Stores nothing, and so needs no lock."""
        workflow_for(request, id, Level.EDIT, "edit this workflow")
        text = DefinitionBody.from_body(request, LARGE_BODY_BYTES)["definitionJson"]
        report = check(parse_definition(text))
        return Response([asdict(problem) for problem in (report.errors + report.warnings)[:MOST_PROBLEMS]])

    @route("POST {id}/follow", "Make references follow an edit", FollowedSerializer, body=EditBody)
    def follow_edit(self, request: Request, id: uuid.UUID) -> Response:
        """`surprises` says what else the rename, paste or deletion changes. Stores nothing."""
        workflow_for(request, id, Level.EDIT, "edit this workflow")
        body = EditBody.from_body(request, LARGE_BODY_BYTES)
        before, after = parse_definition(body["beforeJson"]), parse_definition(body["definitionJson"])
        try:
            write_definition(before)
            write_definition(after)
            copies = body["copies"]
            followed = follow(before, after) if copies is None else follow_copies(before, after, copies)
            text = write_definition(followed.definition)
        except BrokenDefinition as error:
            raise refusal_for([error.problem], "The definition is invalid") from None
        surprises = [storable(each) for each in followed.surprises[:MOST_PROBLEMS]]
        return Response({"definitionJson": text, "surprises": surprises})

    @route("GET {id}/parameters", "List what a run asks for", RunFormSerializer, query=_VersionQuery)
    def parameters(self, request: Request, id: uuid.UUID) -> Response:
        """What to ask for before a run of the published version, or of the draft."""
        is_draft = _VersionQuery.from_query(request)["draft"]
        workflow = workflow_for(request, id, Level.EDIT if is_draft else Level.RUN, "run this workflow")
        version = workflow.latest if is_draft else workflow.published_version
        if version is None:
            return Response({"title": "", "description": "", "parameters": []})
        return Response(
            {
                "title": storable(trigger_text(version.graph, "title")),
                "description": storable(trigger_text(version.graph, "description")),
                "parameters": list(map(_show_parameter, declared_parameters(version.graph))),
            }
        )


def _show_parameter(parameter: Parameter) -> dict[str, Any]:
    is_secret = is_secret_input(parameter)
    return {
        "name": parameter.name,
        "type": "secret" if is_secret else parameter.type,
        "description": parameter.description,
        # A secret's default is not shown, so blank stands for it.
        "required": parameter.required and not (is_secret and parameter.default),
        "default": None if is_secret else parameter.default,
        "options": parameter.choices,
    }


class Offer(NamedTuple):
    value: str
    name: str
    detail: str = ""


class OfferSerializer(serializers.Serializer[Offer]):
    value = serializers.CharField(help_text="What a config holds: an id or a name.")
    name = serializers.CharField()
    detail = serializers.CharField(help_text="Tells namesakes apart.")


def _resources(kind: Kind[Any], rights: Rights) -> Iterable[Offer]:
    for row in filter(rights.may_use, rights.visible(kind.model)):
        yield Offer(row.name if kind.by_name else str(row.pk), str(row), kind.detail(row))


def _workflows(rights: Rights) -> Iterable[Offer]:
    rows = rights.workflows(Level.RUN).order_by("name").values_list("pk", "name", "folder_id", "is_enabled")
    for pk, name, folder_id, is_enabled in rows:
        yield Offer(str(pk), name, folder_path(rights, folder_id) + ("" if is_enabled else " (disabled)"))


@cache
def _time_zones() -> list[Offer]:
    return [Offer(name, name) for name in sorted(available_timezones() - {"localtime", "Factory"})]


def _lookup_types(rights: Rights) -> Iterable[Offer]:
    """The actions of which at least some configs only read."""
    for name, node_type in sorted(catalog.items()):
        if node_type.category == "action" and type(node_type).reads_only is not NodeType.reads_only:
            yield Offer(name, name)


_KINDS: dict[str, Callable[[Rights], Iterable[Offer]]] = {
    **{name: partial(_resources, kind) for name, kind in named_kinds().items()},
    "workflow": _workflows,
    "timeZone": lambda rights: _time_zones(),
    "lookupType": _lookup_types,
}


class Choices(APIView):
    @extend_schema(
        summary="List what you may name in a node's config",
        description=f"The kinds are {', '.join(_KINDS)}.",
        responses=OfferSerializer(many=True),
    )
    def get(self, request: Request, kind: str) -> Response:
        if kind not in _KINDS:
            raise NotFound(f"There is no kind '{shorten(kind)}'. Use one of {', '.join(_KINDS)}.")
        return Response([offer._asdict() for offer in _KINDS[kind](rights_of(request))])


urlpatterns = [*routes({"designer/workflows": OpenWorkflows}), path("choices/<str:kind>", Choices.as_view())]
