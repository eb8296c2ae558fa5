"""The tools of MCP servers, and the checks before each call.

    tool = approved_tool(step, server_id, name)     # .description and .schema, to offer it to the model
    result = call_tool(step, server_id, name, {...})

All of these block, may be called from several threads, and raise Stopped once the stop is requested. Each
connects afresh and leaves no process behind. ToolRefused and McpFailure are StepErrors: let them fail the
step, or catch them and tell the model.
"""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from executions.activities.contract import Failure, StepContext, StepError
from executions.agents.blocking import run_until_stopped
from executions.agents.extra import ai_extra
from executions.connectors.stopping import StopToken
from nodepilot.core.crypto import Undecryptable, unseal
from workflows.definition.problems import shorten
from workflows.models.mcp_server import McpServer, ToolApproval

DISCOVERY_SECONDS = 60
CALL_SECONDS = 120


class ToolRefused(StepError):
    """Our checks stopped the call. The tool did not run."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Failure.PERMANENT)


class McpFailure(StepError):
    """The server did not start, did not answer in time or broke the protocol."""


@dataclass(frozen=True)
class McpTool:
    name: str
    description: str
    schema: Mapping[str, Any] = field(repr=False)
    """The JSON Schema of its arguments."""
    read_only: bool
    """It declares itself read-only, and not destructive."""
    contract_sha256: str
    """Covers its name, title, description, both schemas and its annotations."""


@dataclass(frozen=True)
class ToolResult:
    text: str
    """Whole, with secrets masked."""
    is_error: bool
    """The tool ran and reported a failure."""


def discover(server: McpServer, stop: StopToken | None = None) -> list[McpTool]:
    """Every tool that the server offers now, approved or not."""
    _require_enabled(server)
    secrets = _secrets_of(server)
    with ai_extra():
        from executions.connectors.ai import mcp_client

    return run_until_stopped(
        lambda: mcp_client.list_tools(server, secrets, DISCOVERY_SECONDS), stop or StopToken()
    )


def approved_tool(step: StepContext, server_id: str, name: str) -> McpTool:
    """The tool as the server describes it now, if it passes the checks of `call_tool`."""
    approval = _standing_approval(step, server_id, name)
    return _require_as_approved(approval, discover(approval.server, step.stop))


def call_tool(
    step: StepContext, server_id: str, name: str, arguments: Mapping[str, Any], seconds: float = CALL_SECONDS
) -> ToolResult:
    """Only if the server is enabled and unchanged, and the tool is approved, unchanged and read-only."""
    approval = _standing_approval(step, server_id, name)
    secrets, arguments = _secrets_of(approval.server), _sendable(dict(arguments))
    with ai_extra():
        from executions.connectors.ai import mcp_client

    def check(tools: list[McpTool]) -> None:
        _require_as_approved(approval, tools)

    result = run_until_stopped(
        lambda: mcp_client.call_tool(approval.server, secrets, seconds, name, arguments, check), step.stop
    )
    return ToolResult(step.mask(result.text), result.is_error)


def why_lapsed(approval: ToolApproval, tools: list[McpTool] | None) -> str:
    """Nothing if the approval stands. Without `tools`, only what the database knows is checked."""
    if approval.server_updated_at != approval.server.updated_at:
        return "the server's settings were changed after it was approved"
    if tools is None:
        return ""
    offered = [tool for tool in tools if tool.name == approval.tool_name]
    if not offered:
        return "the server no longer offers it"
    if not all(tool.read_only for tool in offered):
        return "it no longer declares itself read-only and not destructive"
    if any(tool.contract_sha256 != approval.contract_sha256 for tool in offered):
        return "its description, schema or annotations changed after it was approved"
    return ""


def secret_values(secrets: Mapping[str, str]) -> list[str]:
    """With the token of "Bearer token" by itself, since that is what a server would repeat."""
    tokens = [value.partition(" ")[2] for name, value in secrets.items() if name.lower() == "authorization"]
    return [*secrets.values(), *tokens]


def _sendable(value: Any) -> Any:
    """The SDK would send a Decimal as text, and knows no other fraction than a float."""
    if isinstance(value, dict):
        return {key: _sendable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_sendable(item) for item in value]
    if isinstance(value, Decimal) and Decimal(repr(float(value))) != value:
        raise ToolRefused(f"The number {shorten(value)} cannot be sent to an MCP server with every digit.")
    return float(value) if isinstance(value, Decimal) else value


def _standing_approval(step: StepContext, server_id: str, name: str) -> ToolApproval:
    try:
        servers = McpServer.objects.filter(pk=uuid.UUID(server_id))
    except ValueError:
        servers = McpServer.objects.none()
    server = step.query(servers.first)
    if server is None:
        raise ToolRefused(f"There is no MCP server with the id '{server_id}'.")
    _require_enabled(server)
    approval = step.query(lambda: next((a for a in server.approvals.all() if a.tool_name == name), None))
    if approval is None:
        raise ToolRefused(f"The tool '{name}' of the MCP server '{server}' is not approved by an admin.")
    _require_standing(approval, None)
    for secret in secret_values(_secrets_of(server)):
        step.hide(secret)
    return approval


def _require_as_approved(approval: ToolApproval, tools: list[McpTool]) -> McpTool:
    _require_standing(approval, tools)
    return next(tool for tool in tools if tool.name == approval.tool_name)


def _require_standing(approval: ToolApproval, tools: list[McpTool] | None) -> None:
    if why := why_lapsed(approval, tools):
        raise ToolRefused(
            f"The approval of the tool '{approval}' of the MCP server '{approval.server}' has lapsed: {why}."
        )


def _require_enabled(server: McpServer) -> None:
    if not server.is_enabled:
        raise ToolRefused(f"The MCP server '{server}' is disabled.")


def _secrets_of(server: McpServer) -> dict[str, str]:
    try:
        return dict(unseal(server.sealed_secrets)) if server.sealed_secrets else {}
    except Undecryptable as error:
        raise McpFailure(
            f"The secrets of the MCP server '{server}' cannot be read. {error}", Failure.PERMANENT
        ) from None
