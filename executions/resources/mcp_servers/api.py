"""The routes below /api/agents/mcp-servers, and those for the approvals of their tools."""

import uuid
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.agents.approvals import approve_tool, discover_tools, revoke_approval
from executions.agents.mcp import why_lapsed
from executions.connectors.ai.endpoints import McpTool
from nodepilot.core.api.fields import Choice, Text, TextOrNull, Time
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import describe, route, routes
from workflows.api.access import RightsViewSet
from workflows.models.mcp_server import McpServer, ToolApproval, Transport
from workflows.resources.api.views import Body, IsStored, ResourceViewSet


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


class McpToolSerializer(serializers.Serializer[McpTool]):
    name = serializers.CharField()
    description = serializers.CharField()
    schema = serializers.DictField()
    readOnly = serializers.BooleanField(source="read_only")
    contractSha256 = serializers.CharField(source="contract_sha256")
    approved = serializers.SerializerMethodField(help_text="It has an approval that has not lapsed.")

    def get_approved(self, tool: McpTool) -> bool:
        return tool.name in self.context["approved"]


class ToolApprovalBody(Input):
    toolName = Text()
    serverUpdatedAt = Time()
    contractSha256 = Text()


class ToolApprovalSerializer(ModelSerializer[ToolApproval]):
    approvedBy = TextOrNull(source="approved_by.username")
    lapsed = serializers.SerializerMethodField(help_text="Why, if the server was edited. It is not asked.")

    class Meta:
        model = ToolApproval
        fields = ["id", "serverId", "toolName", "serverUpdatedAt", "contractSha256", "approvedAt"]

    def get_lapsed(self, approval: ToolApproval) -> str | None:
        return why_lapsed(approval, None) or None


class Servers(ResourceViewSet[McpServer]):
    serializer_class = McpServerSerializer
    body = McpServerBody
    keys = {"is_enabled": "enabled"}

    @describe("Create or change an MCP server", McpServerSerializer, body=McpServerBody)
    def update(self, request: Request, id: uuid.UUID) -> Response:
        return self.show(self.write(McpServer.objects.filter(pk=id).first() or McpServer(pk=id)))

    def save(self, resource: McpServer, body: Body) -> None:
        self.kind.save(self.user, resource, secrets=body["secrets"], read_at=body["updatedAt"])

    @route("GET {id}/tools", "Ask an MCP server for its tools", McpToolSerializer(many=True))
    def tools(self, request: Request, id: uuid.UUID) -> Response:
        server = self.get_object()
        tools = discover_tools(self.user, server)
        approved = {each.tool_name for each in server.approvals.all() if not why_lapsed(each, tools)}
        return Response(list(map(McpToolSerializer(context={"approved": approved}).to_representation, tools)))

    @route("GET {id}/approvals", "List an MCP server's approved tools", ToolApprovalSerializer(many=True))
    def approvals(self, request: Request, id: uuid.UUID) -> Response:
        approvals = self.get_object().approvals.select_related("approved_by")
        return Response(ToolApprovalSerializer(approvals, many=True).data)

    @approvals.mapping.post  # type: ignore[attr-defined, untyped-decorator]
    @describe("Approve a tool", ToolApprovalSerializer, body=ToolApprovalBody)
    def approve(self, request: Request, id: uuid.UUID) -> Response:
        server, body = self.get_object(), ToolApprovalBody.from_body(request)
        approval = approve_tool(
            self.user, server, body["toolName"], body["serverUpdatedAt"], body["contractSha256"]
        )
        return Response(ToolApprovalSerializer(approval).data)


class Approvals(RightsViewSet[ToolApproval]):
    def get_queryset(self) -> QuerySet[ToolApproval]:
        return ToolApproval.objects.filter(server__in=self.rights.readable(McpServer))

    @describe("Revoke the approval of a tool")
    def destroy(self, request: Request, id: uuid.UUID) -> None:
        revoke_approval(self.user, self.get_object())


urlpatterns = routes({"agents/tool-approvals": Approvals})
