"""The tools of MCP servers, and the checks before each call.

    tool = approved_tool(step, server_id, name)     # .description and .schema, to offer it to the model
    result = call_tool(step, server_id, name, {...})

All of these block, may be called from several threads, and raise Stopped once the stop is requested. Each
connects afresh and leaves no process behind. ToolRefused and McpFailure are StepErrors: let them fail the
step, or catch them and tell the model.
"""

import uuid
from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from typing import Any

from executions.activities.contract import Failure, StepContext, StepError
from executions.activities.failures import PermanentError, failing_step
from executions.agents.llm import ai_extra
from executions.agents.tools.contract import Refused
from executions.connectors.ai.endpoints import McpEndpoint, McpTool, ToolResult
from executions.connectors.stopping import StopToken
from nodepilot.core.crypto import Undecryptable, unseal
from workflows.definition.problems import shorten
from workflows.models.mcp_server import McpServer, ToolApproval, Transport

DISCOVERY_SECONDS = 60
CALL_SECONDS = 120


class ToolRefused(PermanentError, Refused):
    """Our checks stopped the call. The tool did not run."""


class McpFailure(StepError):
    """The server did not start, did not answer in time or broke the protocol."""


def discover(server: McpServer, stop: StopToken | None = None) -> list[McpTool]:
    """Every tool that the server offers now, approved or not."""
    _require_enabled(server)
    with ai_extra(), failing_step(McpFailure):
        from executions.connectors.ai import mcp_client

        return mcp_client.list_tools(_endpoint_of(server), DISCOVERY_SECONDS, stop or StopToken())


def approved_tool(step: StepContext, server_id: str, name: str) -> McpTool:
    """The tool as the server describes it now, if it passes the checks of `call_tool`."""
    approval = _valid_approval(step, server_id, name)
    tools = discover(approval.server, step.stop)
    if objection := _objection(approval, tools):
        raise ToolRefused(objection)
    return next(tool for tool in tools if tool.name == name)


def call_tool(
    step: StepContext, server_id: str, name: str, arguments: Mapping[str, Any], seconds: float = CALL_SECONDS
) -> ToolResult:
    """Only if the server is enabled and unchanged, and the tool is approved, unchanged and read-only."""
    approval = _valid_approval(step, server_id, name)
    server, arguments = _endpoint_of(approval.server), _sendable(dict(arguments))
    with ai_extra(), failing_step(McpFailure):
        from executions.connectors.ai import mcp_client

        result = mcp_client.call_tool(
            server, seconds, step.stop, name, arguments, partial(_objection, approval)
        )
    if isinstance(result, str):
        raise ToolRefused(result)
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


def _sendable(value: Any) -> Any:
    """The SDK would send a Decimal as text, and knows no other fraction than a float."""
    if isinstance(value, dict):
        return {key: _sendable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_sendable(item) for item in value]
    if isinstance(value, Decimal) and Decimal(repr(float(value))) != value:
        raise ToolRefused(f"The number {shorten(value)} cannot be sent to an MCP server with every digit.")
    return float(value) if isinstance(value, Decimal) else value


def _valid_approval(step: StepContext, server_id: str, name: str) -> ToolApproval:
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
    if objection := _objection(approval, None):
        raise ToolRefused(objection)
    for secret in _endpoint_of(server).secret_values:
        step.hide(secret)
    return approval


def _objection(approval: ToolApproval, tools: list[McpTool] | None) -> str:
    why = why_lapsed(approval, tools)
    return (
        why
        and f"The approval of the tool '{approval}' of the MCP server '{approval.server}' has lapsed: {why}."
    )


def _require_enabled(server: McpServer) -> None:
    if not server.is_enabled:
        raise ToolRefused(f"The MCP server '{server}' is disabled.")


def _endpoint_of(server: McpServer) -> McpEndpoint:
    try:
        secrets = dict(unseal(server.sealed_secrets)) if server.sealed_secrets else {}
    except Undecryptable as error:
        raise McpFailure(
            f"The secrets of the MCP server '{server}' cannot be read. {error}", Failure.PERMANENT
        ) from None
    command = [server.command, *server.arguments] if server.transport == Transport.STDIO else []
    return McpEndpoint(str(server), server.endpoint, command, secrets)
