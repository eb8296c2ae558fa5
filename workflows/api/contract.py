"""What a workflow takes and returns, for those who call it."""

import uuid
from collections.abc import Sequence
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from nodepilot.core.api.fields import AnyJson, Choice
from nodepilot.core.api.views import ViewSet, route
from nodepilot.core.redaction import MASK
from workflows.api.access import rights_of, visible_workflow, workflow_named
from workflows.definition.catalog import catalog
from workflows.definition.graph import Node
from workflows.definition.parameters import Parameter, is_secret_input, parameters_of
from workflows.definition.values import to_text
from workflows.models import Workflow
from workflows.rights import Level


class ContractInputSerializer(serializers.Serializer[None]):
    name = serializers.CharField()
    type = serializers.CharField()
    required = serializers.BooleanField()  # type: ignore[assignment]
    default = serializers.CharField(
        allow_null=True, help_text="As text. Masked if it is a secret, or unless you may run the workflow."
    )
    options = serializers.ListField(child=AnyJson(), allow_null=True, help_text="Null unless you may run it.")
    description = serializers.CharField(allow_null=True)
    hasConflict = serializers.BooleanField(
        help_text="Two triggers declare it differently; the first is shown."
    )


class ContractOutputSerializer(serializers.Serializer[None]):
    name = serializers.CharField()
    source = Choice(  # type: ignore[assignment]
        ["system", "single", "multiple"],
        help_text="From the calling step, from the only returnData step, or from one of several.",
    )


class ContractSerializer(serializers.Serializer[None]):
    """Of the version that a call would run, or of the latest if none was ever published."""

    workflowId = serializers.UUIDField()
    workflowName = serializers.CharField()
    version = serializers.IntegerField()
    hasManualTrigger = serializers.BooleanField()
    hasReturnData = serializers.BooleanField()
    hasMultipleReturnDataNodes = serializers.BooleanField()
    inputs = ContractInputSerializer(many=True)
    outputs = ContractOutputSerializer(many=True)


class Contracts(ViewSet[Workflow]):
    @route("GET {id}/contract", "Read a workflow's inputs and outputs", ContractSerializer)
    def by_id(self, request: Request, id: uuid.UUID) -> Response:
        return _answer(request, visible_workflow(request, id))

    @route(
        "GET by-name/<path:name>/contract",
        "Read a workflow's inputs and outputs by its name",
        ContractSerializer,
    )
    def by_name(self, request: Request, name: str) -> Response:
        return _answer(request, workflow_named(request, name))


def _answer(request: Request, workflow: Workflow) -> Response:
    version = workflow.published_version or workflow.latest
    nodes = [node for node in version.graph.nodes if not node.disabled]
    triggers = [node for node in nodes if node.type == "manualTrigger"]
    returns = [node for node in nodes if node.type == "returnData"]
    # A default is config, but whoever may run the workflow gets it back from the trigger anyway.
    with_defaults = rights_of(request).level(workflow) >= Level.RUN
    return Response(
        {
            "workflowId": workflow.pk,
            "workflowName": version.name,
            "version": version.number,
            "hasManualTrigger": bool(triggers),
            "hasReturnData": bool(returns),
            "hasMultipleReturnDataNodes": len(returns) > 1,
            "inputs": _inputs(triggers, with_defaults),
            "outputs": _outputs(returns),
        }
    )


def _inputs(triggers: Sequence[Node], with_defaults: bool) -> list[dict[str, Any]]:
    declarations: dict[str, list[Parameter]] = {}
    for node in triggers:
        for parameter in parameters_of(node):
            declarations.setdefault(parameter.name, []).append(parameter)
    return [
        {
            "name": first.name,
            "type": first.type,
            "required": first.required or any(each.required for each in others),
            "default": _default(first, with_defaults),
            "options": first.choices if with_defaults else None,
            "description": first.description or None,
            "hasConflict": any((each.type, each.default) != (first.type, first.default) for each in others),
        }
        for first, *others in declarations.values()
    ]


def _default(parameter: Parameter, may_see: bool) -> str | None:
    if parameter.default is None:
        return None
    is_hidden = not may_see or (is_secret_input(parameter) and parameter.default != "")
    return MASK if is_hidden else to_text(parameter.default)


def _outputs(returns: Sequence[Node]) -> list[dict[str, str]]:
    sources = dict.fromkeys(catalog["startWorkflow"].outputs, "system")
    for node in returns:
        data = node.config.get("data")
        for name in data if isinstance(data, dict) else ():
            sources.setdefault(name, "multiple" if len(returns) > 1 else "single")
    return [{"name": name, "source": source} for name, source in sources.items()]
