from collections.abc import Mapping

from nodepilot.core.changes import Unshown
from workflows.models.mcp_server import McpServer
from workflows.resources.registry import Kind, register


@register
class McpServers(Kind[McpServer]):
    model = McpServer
    name = "mcpServer"
    hides_disabled = True
    route = "agents/mcp-servers"
    a_noun = "an MCP server"
    wording = {"view": "see MCP servers"}
    area = "AI"
    position = 80
    verb = "workflows.resources.mcp_servers.verbs.save_server"
    admin = "executions.resources.mcp_servers.admin.McpServerAdmin"
    api = "executions.resources.mcp_servers.api.Servers"
    matched_by = "name and transport"

    def audited(self, row: McpServer) -> dict[str, object]:
        # Only the program knows which of them is a key.
        return super().audited(row) | {"arguments": Unshown(row.arguments)}

    def detail(self, row: McpServer) -> str:
        return row.transport

    def identify(self, row: McpServer) -> Mapping[str, str]:
        return {"identity": row.transport}

    def likeness(self, identity: str) -> str:
        """A transport says next to nothing about which server is meant."""
        return ""
