"""What the designer asks while a workflow is open."""

import uuid
from dataclasses import asdict
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from nodepilot.core.api.fields import Choice, Text
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, Input
from nodepilot.core.api.views import ViewSet, describe, route
from nodepilot.core.errors import NotFound
from workflows.api.access import rights_of, visible_workflow, workflow_for
from workflows.api.representations import WorkflowRowSerializer, show_workflow_rows
from workflows.definition import problems
from workflows.definition.parameters import Parameter, declared_parameters, is_secret_input
from workflows.models import Workflow
from workflows.rights import Level
from workflows.run_texts import trigger_text
from workflows.verbs.editing import check, parse_definition

MOST_PROBLEMS = 5000


class DefinitionBody(Input):
    definitionJson = Text()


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
