"""The tools on an MCP server's page: discover, approve and revoke."""

import json
from dataclasses import asdict
from datetime import datetime
from itertools import starmap
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils import timezone

from executions.agents.approvals import approve_tool, discover_tools, revoke_approval
from executions.agents.mcp import why_lapsed
from executions.connectors.ai.endpoints import McpTool
from nodepilot.core.admin.display import badge, moment
from nodepilot.core.admin.pages import actor_of
from nodepilot.core.errors import Refusal
from nodepilot.core.roles import require
from workflows.models.mcp_server import McpServer, ToolApproval
from workflows.resources.mcp_servers.admin import McpServerAdmin, MomentField

# The tools are kept in the session, so that showing the page starts no program.
_SESSION_KEY = "last_mcp_discovery"


class ApprovalForm(forms.Form):
    tool = forms.CharField(strip=False)
    contract = forms.CharField()
    read_at = MomentField()


class ServerWithToolsAdmin(McpServerAdmin):
    def pages(self) -> list[URLPattern]:
        buttons = {"discover": _discover, "approve": _approve, "revoke": _revoke}
        return [*super().pages(), *starmap(self.button, buttons.items())]

    def page_context(self, request: HttpRequest, resource: McpServer) -> dict[str, Any]:
        return super().page_context(request, resource) | _section(request, resource)


def _discover(request: HttpRequest, server: McpServer) -> None:
    request.session.pop(_SESSION_KEY, None)
    tools = [asdict(tool) for tool in discover_tools(actor_of(request), server)]
    request.session[_SESSION_KEY] = {"of": _edition(server), "at": timezone.now().isoformat(), "tools": tools}


def _approve(request: HttpRequest, server: McpServer) -> None:
    require(actor_of(request), "workflows.change_mcpserver", "approve tools")
    form = ApprovalForm(request.POST)
    if not form.is_valid():
        raise Refusal("Discover the tools, then choose one to approve.")
    given = form.cleaned_data
    approve_tool(actor_of(request), server, given["tool"], given["read_at"], given["contract"])
    messages.success(request, f"Approved '{given['tool']}'.")


def _revoke(request: HttpRequest, server: McpServer) -> None:
    require(actor_of(request), "workflows.change_mcpserver", "revoke approvals")
    for approval in server.approvals.all():
        if approval.tool_name == request.POST.get("tool"):
            revoke_approval(actor_of(request), approval)
            messages.success(request, f"Revoked the approval of '{approval}'.")


def _section(request: HttpRequest, server: McpServer) -> dict[str, Any]:
    """A row for each tool that was discovered or has an approval."""
    last = request.session.get(_SESSION_KEY, {})
    tools = [McpTool(**each) for each in last["tools"]] if last.get("of") == _edition(server) else None
    offered = {tool.name: tool for tool in tools or ()}
    approvals = {each.tool_name: each for each in server.approvals.select_related("approved_by")}
    return {
        "rows": [
            _row(name, offered.get(name), approvals.get(name), tools) for name in sorted(offered | approvals)
        ],
        "discovered": "" if tools is None else moment(datetime.fromisoformat(last["at"])),
    }


def _row(
    name: str, tool: McpTool | None, approval: ToolApproval | None, tools: list[McpTool] | None
) -> dict[str, Any]:
    why = why_lapsed(approval, tools) if approval else ""
    stands = bool(approval and not why)
    if approval:
        state = badge("Approved", "good") if stands else badge("Lapsed", "warning")
    elif tool and tool.read_only:
        state = badge("Not approved", "off")
    else:
        state, why = badge("Not read-only", "stopped"), "only read-only tools can be approved"
    return {
        "name": name,
        "tool": tool,
        "schema": tool and json.dumps(tool.schema, indent=2, ensure_ascii=False),
        "approval": approval,
        "approved": approval and moment(approval.approved_at),
        "state": state,
        "why": why,
        "may_be_approved": tool and tool.read_only and not stands,
    }


def _edition(server: McpServer) -> str:
    return f"{server.pk} {server.updated_at.timestamp()}"
