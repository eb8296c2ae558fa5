"""The route /api/activity-catalog."""

import inspect
from functools import cache
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.fields import Choice
from nodepilot.core.api.views import describe
from workflows.definition.catalog import NodeType, catalog
from workflows.definition.labels import config_schema

_TIMEOUTS_BY_SWITCH = {"wait_for_exit": "whenWaitForExit", "wait_for_completion": "whenWaitForCompletion"}


class OutputParameterSerializer(serializers.Serializer[None]):
    name = serializers.CharField()
    type = Choice(["string", "number", "boolean", "list", "object", "any"])
    description = serializers.CharField()


class NodeTypeSerializer(serializers.Serializer[None]):
    type = serializers.CharField()
    category = Choice(["trigger", "action", "controlFlow", "logic"])
    scope = Choice(["local", "remote", "hybrid"], help_text="On the server, on a machine, or on either.")
    description = serializers.CharField()
    labelKey = serializers.CharField(help_text="The same as `type`.")
    icon = serializers.CharField(help_text="The same as `category`.")
    isTrigger = serializers.BooleanField()
    isExternalTrigger = serializers.BooleanField()
    isRemote = serializers.BooleanField(help_text="It can run on a machine.")
    timeout = Choice(["none", "always", *_TIMEOUTS_BY_SWITCH.values()])
    outputParameters = OutputParameterSerializer(many=True)
    telemetryParameters = serializers.ListField(child=serializers.CharField(), help_text="Always empty.")
    configSchema = serializers.DictField(help_text="JSON Schema of a node's `config`, templates filled in.")


class ActivityCatalog(APIView):
    @describe("List the node types", NodeTypeSerializer(many=True))
    def get(self, request: Request) -> Response:
        return Response([_show(catalog[name]) for name in sorted(catalog)])


@cache
def _show(node_type: NodeType) -> dict[str, Any]:
    is_trigger = node_type.category == "trigger"
    return {
        "type": node_type.name,
        "category": node_type.category,
        "scope": node_type.scope,
        "description": inspect.cleandoc(node_type.__doc__ or ""),
        "labelKey": node_type.name,
        "icon": node_type.category,
        "isTrigger": is_trigger,
        "isExternalTrigger": is_trigger and node_type.name != "manualTrigger",
        "isRemote": node_type.scope != "local",
        "timeout": "none" if is_trigger else _when_timeout_applies(node_type),
        "outputParameters": [
            {"name": name, "type": node_type.output_types.get(name, "string"), "description": description}
            for name, description in node_type.outputs.items()
        ],
        "telemetryParameters": [],
        "configSchema": config_schema(node_type),
    }


def _when_timeout_applies(node_type: NodeType) -> str:
    fields = node_type.Config.model_fields
    return next((when for switch, when in _TIMEOUTS_BY_SWITCH.items() if switch in fields), "always")
