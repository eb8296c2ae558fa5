"""The routes below /api/agents/mcp-servers."""

import uuid
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from nodepilot.core.api.fields import Choice, Text, Time
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import describe
from workflows.models.mcp_server import McpServer, Transport
from workflows.resources.api.shapes import IsStored
from workflows.resources.api.views import Body, ResourceViewSet


@extend_schema_field({"type": "array", "items": {"type": "string"}})
class Texts(serializers.Field[list[str], Any, list[str], Any]):
    def to_internal_value(self, data: Any) -> list[str]:
        if not (isinstance(data, list) and all(isinstance(each, str) for each in data)):
            raise serializers.ValidationError("Must be an array of strings.")
        return data


@extend_schema_field({"type": "object", "additionalProperties": {"type": "string"}})
class TextsByName(serializers.Field[dict[str, str], Any, dict[str, str], Any]):
    def to_internal_value(self, data: Any) -> dict[str, str]:
        if not (isinstance(data, dict) and all(isinstance(each, str) for each in data.values())):
            raise serializers.ValidationError("Must be an object of strings.")
        return data


class McpServerBody(Input):
    name = Text()
    enabled = serializers.BooleanField(default=True)
    transport = Choice(Transport.values)
    command = Text(allow_null=True, default=None)
    arguments = Texts(allow_null=True, default=None)
    endpoint = Text(allow_null=True, default=None)
    secrets = TextsByName(allow_null=True, default=None, help_text="Null keeps them, and {} clears them.")
    updatedAt = Time(allow_null=True, default=None, help_text="As last read. Not needed for a new server.")

    def validate_arguments(self, arguments: list[str] | None) -> list[str]:
        return arguments or []


class McpServerSerializer(ModelSerializer[McpServer]):
    enabled = serializers.BooleanField(source="is_enabled")
    arguments = serializers.ListField(child=serializers.CharField())
    hasSecrets = IsStored(source="sealed_secrets")

    class Meta:
        model = McpServer
        fields = ["id", "name", "transport", "command", "endpoint", "updatedAt"]


class Servers(ResourceViewSet[McpServer]):
    serializer_class = McpServerSerializer
    body = McpServerBody
    keys = {"is_enabled": "enabled"}

    @describe("Create or change an MCP server", McpServerSerializer, body=McpServerBody)
    def update(self, request: Request, id: uuid.UUID) -> Response:
        return self.show(self.write(McpServer.objects.filter(pk=id).first() or McpServer(pk=id)))

    def save(self, resource: McpServer, body: Body) -> None:
        self.kind.save(self.user, resource, secrets=body["secrets"], read_at=body["updatedAt"])
