"""One approved tool of an MCP server."""

import re
from collections.abc import Collection
from itertools import count

from executions.activities.contract import StepContext
from executions.activities.failures import PermanentError
from executions.agents.definitions import ToolSetting
from executions.agents.mcp import McpFailure, approved_tool, call_tool
from executions.agents.step_view import view_of
from executions.agents.tools.contract import Tool, ToolFailed
from executions.connectors.stopping import StopToken
from workflows.definition.values import Json
from workflows.models.mcp_server import McpServer


def mcp_name(setting: ToolSetting, taken: Collection[str]) -> str:
    """A name that endpoints accept, and that cannot pass for one of our own tools."""
    stem = "mcp_" + re.sub(r"[^a-zA-Z0-9_-]", "_", setting.mcp_tool_name.strip())[:56]
    return next(
        name for number in count(1) if (name := stem if number == 1 else f"{stem}_{number}") not in taken
    )


def mcp_tool(name: str, setting: ToolSetting, step: StepContext) -> Tool:
    """Raises Refused if it has no approval. A server that is missing, off or silent fails the step."""
    server_id, remote_name = setting.mcp_server_id, setting.mcp_tool_name.strip()
    server = step.query(McpServer.objects.filter(pk=server_id).first)
    if server is None or not server.is_enabled:
        problem = (
            f"The MCP server '{server}' is disabled."
            if server
            else f"There is no MCP server with the id {server_id}."
        )
        raise PermanentError(problem)
    offered = approved_tool(step, server_id, remote_name)

    def call(arguments: dict[str, Json], stop: StopToken) -> str:
        try:
            result = call_tool(view_of(step, stop), server_id, remote_name, arguments)
        except McpFailure as failure:
            raise ToolFailed(str(failure)) from None
        if result.is_error:
            raise ToolFailed(result.text)
        return result.text

    return Tool(name, offered.description, dict(offered.schema), call, seconds=None)
