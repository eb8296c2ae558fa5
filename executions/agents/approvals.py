"""The verbs on an MCP server's tools: discover, approve and revoke."""

from datetime import datetime

from django.db import transaction

from executions.activities.contract import StepError
from executions.agents.mcp import discover
from executions.connectors.ai.endpoints import McpTool
from nodepilot.core import audit
from nodepilot.core.errors import Conflict, Refusal
from nodepilot.core.models import User
from nodepilot.core.roles import require
from workflows.definition.problems import shorten
from workflows.models.mcp_server import McpServer, ToolApproval
from workflows.verbs.saving import stored_state

_LONGEST_NAME = 200


def discover_tools(actor: User | None, server: McpServer) -> list[McpTool]:
    require(actor, "workflows.view_mcpserver", "see MCP servers")
    try:
        return discover(server)
    except StepError as error:
        raise Refusal(str(error), "mcp_discovery_failed") from None


def approve_tool(
    actor: User | None, server: McpServer, name: str, server_updated_at: datetime, contract_sha256: str
) -> ToolApproval:
    """The last two say what the actor looked at. If that is no longer what is there, nothing is approved."""
    require(actor, "workflows.change_mcpserver", "approve tools")
    _require_unchanged(server, server_updated_at)
    tool = next((tool for tool in discover_tools(actor, server) if tool.name == name), None)
    if tool is None:
        raise Refusal(f"The MCP server '{server}' offers no tool '{shorten(name)}'.")
    if len(name) > _LONGEST_NAME or not name.isprintable():
        raise Refusal(f"A tool's name must be one line of at most {_LONGEST_NAME} characters.")
    if not tool.read_only:
        raise Refusal(f"The tool '{name}' does not declare itself read-only and not destructive.")
    if tool.contract_sha256 != contract_sha256.lower():
        raise Conflict(f"The tool '{name}' has changed since you looked at it. Discover the tools again.")
    approval = ToolApproval(
        server=server,
        tool_name=name,
        server_updated_at=server_updated_at,
        contract_sha256=tool.contract_sha256,
        approved_by=actor,
    )
    with transaction.atomic():
        _require_unchanged(stored_state(server) or server, server_updated_at)
        server.approvals.filter(tool_name=name).delete()
        approval.save()
        audit.record(actor, "mcpserver.approve", server, f"{name}, contract {tool.contract_sha256}")
    return approval


@transaction.atomic
def revoke_approval(actor: User | None, approval: ToolApproval) -> None:
    require(actor, "workflows.change_mcpserver", "revoke approvals")
    audit.record(actor, "mcpserver.revoke", approval.server, approval.tool_name)
    approval.delete()


def _require_unchanged(server: McpServer, updated_at: datetime) -> None:
    if server.updated_at != updated_at:
        raise Conflict(
            f"The MCP server '{server}' has been edited since you looked. Discover the tools again."
        )
