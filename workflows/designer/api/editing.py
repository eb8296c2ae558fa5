"""What the designer asks while a workflow is open."""

import uuid
from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.inputs import is_secret_input
from nodepilot.core.api.fields import Text
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, Input
from nodepilot.core.errors import NotFound
from workflows.api.access import rights_of, visible_workflow, workflow_for
from workflows.api.representations import WorkflowRowSerializer, show_workflow_rows
from workflows.definition.parameters import Parameter, declared_parameters
from workflows.designer.api import shapes
from workflows.rights import Level
from workflows.run_texts import trigger_text
from workflows.verbs.editing import check, parse_definition

MOST_PROBLEMS = 5000


class DefinitionBody(Input):
    definitionJson = Text()


class _VersionQuery(Input):
    draft = serializers.BooleanField(default=False)


class Summary(APIView):
    """The workflow without its definition, to notice when someone else locks, saves or publishes it."""

    @extend_schema(summary="Read a workflow without its definition", responses=WorkflowRowSerializer)
    def get(self, request: Request, id: uuid.UUID) -> Response:
        for row in show_workflow_rows(rights_of(request), [visible_workflow(request, id).pk]):
            return Response(row)
        raise NotFound("This workflow has been deleted.")


class Validate(APIView):
    """Stores nothing, and so needs no lock."""

    @extend_schema(
        summary="Validate a definition", request=DefinitionBody, responses=shapes.FindingSerializer(many=True)
    )
    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow_for(request, id, Level.EDIT, "edit this workflow")
        text = DefinitionBody.from_body(request, LARGE_BODY_BYTES)["definitionJson"]
        report = check(parse_definition(text))
        return Response([asdict(problem) for problem in (report.errors + report.warnings)[:MOST_PROBLEMS]])


class Parameters(APIView):
    """What to ask for before a run of the published version, or of the draft."""

    @extend_schema(
        summary="List what a run asks for",
        parameters=[_VersionQuery],
        responses=shapes.RunFormSerializer,
    )
    def get(self, request: Request, id: uuid.UUID) -> Response:
        is_draft = _VersionQuery.from_query(request)["draft"]
        workflow = workflow_for(request, id, Level.EDIT if is_draft else Level.RUN, "run this workflow")
        version = workflow.latest if is_draft else workflow.published_version
        if version is None:
            return Response({"title": "", "description": "", "parameters": []})
        return Response(
            {
                "title": trigger_text(version.graph, "title"),
                "description": trigger_text(version.graph, "description"),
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
