"""The routes below /api/agents/mcp-servers, and the approvals of their tools."""

import uuid
from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.agents.approvals import approve_tool, discover_tools, revoke_approval
from executions.agents.mcp import why_lapsed
from executions.connectors.ai.endpoints import McpTool
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Choice, Text, TextOrNull, Time
from nodepilot.core.api.inputs import Input
from nodepilot.core.roles import require
from workflows.models.mcp_server import McpServer, ToolApproval, Transport
from workflows.resources.api.views import one_of
from workflows.resources.mcp_servers.verbs import delete_server, save_server, visible_servers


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


class McpServerSerializer(serializers.Serializer[McpServer]):
    id = serializers.UUIDField()
    name = serializers.CharField()
    enabled = serializers.BooleanField(source="is_enabled")
    transport = serializers.CharField()
    command = TextOrNull()
    arguments = serializers.ListField(child=serializers.CharField())
    endpoint = TextOrNull()
    hasSecrets = serializers.SerializerMethodField()
    updatedAt = Time(source="updated_at")

    def get_hasSecrets(self, server: McpServer) -> bool:
        return bool(server.sealed_secrets)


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


class ToolApprovalSerializer(serializers.Serializer[ToolApproval]):
    id = serializers.UUIDField()
    serverId = serializers.UUIDField(source="server_id")
    toolName = serializers.CharField(source="tool_name")
    serverUpdatedAt = Time(source="server_updated_at")
    contractSha256 = serializers.CharField(source="contract_sha256")
    approvedAt = Time(source="approved_at")
    approvedBy = TextOrNull(source="approved_by.username")
    lapsed = serializers.SerializerMethodField(help_text="Why, if the server was edited. It is not asked.")

    def get_lapsed(self, approval: ToolApproval) -> str | None:
        return why_lapsed(approval, None) or None


def _find(request: Request, pk: uuid.UUID) -> McpServer:
    return one_of(visible_servers(caller(request)), pk)


class Servers(APIView):
    @extend_schema(summary="List MCP servers", responses=McpServerSerializer(many=True))
    def get(self, request: Request) -> Response:
        return Response(list(map(McpServerSerializer().to_representation, visible_servers(caller(request)))))


class ServerDetail(APIView):
    @extend_schema(
        summary="Create or change an MCP server", request=McpServerBody, responses=McpServerSerializer
    )
    def put(self, request: Request, id: uuid.UUID) -> Response:
        stored = McpServer.objects.filter(pk=id).first()
        # The verb checks too, but only after the body has been judged.
        require(caller(request), f"workflows.{'change' if stored else 'add'}_mcpserver", "change MCP servers")
        server, body = stored or McpServer(pk=id), McpServerBody.from_body(request)
        server.name, server.is_enabled, server.transport = body["name"], body["enabled"], body["transport"]
        server.command, server.arguments = body["command"] or "", body["arguments"] or []
        server.endpoint = body["endpoint"] or ""
        save_server(caller(request), server, body["secrets"], body["updatedAt"])
        return Response(McpServerSerializer(server).data)

    @extend_schema(summary="Delete an MCP server", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        delete_server(caller(request), _find(request, id))
        return Response(status=204)


class Tools(APIView):
    @extend_schema(summary="Ask an MCP server for its tools", responses=McpToolSerializer(many=True))
    def get(self, request: Request, id: uuid.UUID) -> Response:
        server = _find(request, id)
        tools = discover_tools(caller(request), server)
        approved = {each.tool_name for each in server.approvals.all() if not why_lapsed(each, tools)}
        return Response(list(map(McpToolSerializer(context={"approved": approved}).to_representation, tools)))


class Approvals(APIView):
    @extend_schema(summary="List an MCP server's approved tools", responses=ToolApprovalSerializer(many=True))
    def get(self, request: Request, id: uuid.UUID) -> Response:
        approvals = _find(request, id).approvals.select_related("approved_by")
        return Response(list(map(ToolApprovalSerializer().to_representation, approvals)))

    @extend_schema(summary="Approve a tool", request=ToolApprovalBody, responses=ToolApprovalSerializer)
    def post(self, request: Request, id: uuid.UUID) -> Response:
        server, body = _find(request, id), ToolApprovalBody.from_body(request)
        approval = approve_tool(
            caller(request), server, body["toolName"], body["serverUpdatedAt"], body["contractSha256"]
        )
        return Response(ToolApprovalSerializer(approval).data)


class ApprovalDetail(APIView):
    @extend_schema(summary="Revoke the approval of a tool", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        approvals = ToolApproval.objects.filter(server__in=visible_servers(caller(request)))
        revoke_approval(caller(request), one_of(approvals, id))
        return Response(status=204)
