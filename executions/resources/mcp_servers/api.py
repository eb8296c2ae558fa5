"""The routes for an MCP server's tools and their approvals."""

import uuid

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.agents.approvals import approve_tool, discover_tools, revoke_approval
from executions.agents.mcp import why_lapsed
from executions.connectors.ai.endpoints import McpTool
from nodepilot.core.api.fields import Text, TextOrNull, Time
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import describe, route, routes
from workflows.api.access import RightsViewSet
from workflows.models.mcp_server import McpServer, ToolApproval
from workflows.resources.mcp_servers.api import Servers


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


class ServersWithTools(Servers):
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
