"""MCP servers, and discovering, approving and revoking their tools. Secrets go in and never come out."""

import json
from dataclasses import asdict
from datetime import datetime
from itertools import starmap
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, F, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils import timezone

from executions.agents.approvals import approve_tool, discover_tools, revoke_approval
from executions.agents.mcp import why_lapsed
from executions.connectors.ai.endpoints import McpTool
from nodepilot.core.admin.display import badge, enabled_badge, moment
from nodepilot.core.admin.fields import LinesField
from nodepilot.core.admin.pages import actor_of
from nodepilot.core.errors import Refusal
from nodepilot.core.roles import require
from workflows.definition.problems import shorten
from workflows.models.mcp_server import McpServer, ToolApproval
from workflows.resources.admin import ResourceAdmin, ResourceForm
from workflows.rights import Rights

# The tools are kept in the session, so that showing the page starts no program.
_SESSION_KEY = "last_mcp_discovery"


class MomentField(forms.DateTimeField):
    """Carries the server's `updated_at` as the page showed it."""

    widget = forms.HiddenInput


class ServerForm(ResourceForm[McpServer]):
    # Not named `arguments`, since the model's field is a list.
    argument_lines = LinesField(
        label="Arguments", required=False, code=True, help_text="One a line, no quotes."
    )
    secrets = LinesField(
        required=False,
        code=True,
        help_text="One NAME=value a line: environment variables for a program, headers for a URL.",
    )
    remove_secrets = forms.BooleanField(label="Remove the secrets", required=False)

    class Meta:
        model = McpServer
        fields = (
            *("name", "transport", "command", "argument_lines", "endpoint"),
            *("secrets", "remove_secrets", "is_enabled"),
        )

    def __init__(self, data: Any, rights: Rights, server: McpServer) -> None:
        super().__init__(data, rights, server)
        self.initial["argument_lines"] = "\n".join(server.arguments)

    def help_when_stored(self, field: forms.Field, word: str) -> str:
        return f"{field.help_text} They are never shown. Leave this blank to keep them."

    def clean_secrets(self) -> dict[str, str]:
        secrets = {}
        for number, line in enumerate(self.cleaned_data["secrets"].split("\n"), 1):
            name, equals, value = line.partition("=")
            if equals and name.strip() not in secrets:
                secrets[name.strip()] = value.strip()
            elif line.strip():
                raise forms.ValidationError(f"Line {number} must be NAME=value, with a name of its own.")
        return secrets

    def changes_nothing(self) -> bool:
        return not self.instance._state.adding and not self.has_changed()

    def submit(self) -> None:
        given = self.cleaned_data
        # Only then, since lines cannot hold every argument that the API can store.
        if "argument_lines" in self.changed_data:
            self.instance.arguments = [
                line.strip() for line in given["argument_lines"].split("\n") if line.strip()
            ]
        self.kind.save(
            self.rights.user, self.instance, read_at=self.instance.updated_at, **self.entered_secrets()
        )


class ApprovalForm(forms.Form):
    tool = forms.CharField(strip=False)
    contract = forms.CharField()
    read_at = MomentField()


class McpServerAdmin(ResourceAdmin[McpServer]):
    list_display = ("name", "state", "destination", "tools")
    form_class = ServerForm
    introduction = (
        "An MCP server offers tools to agents. An admin approves each tool, "
        "and only those that declare themselves read-only."
    )
    if_deleted = "Its secrets and approvals go too, and agents that use its tools will fail."
    saved_message = "Saved '{name}'."

    def pages(self) -> list[URLPattern]:
        buttons = {"discover": _discover, "approve": _approve, "revoke": _revoke}
        return [*super().pages(), *starmap(self.button, buttons.items())]

    def get_queryset(self, request: HttpRequest) -> QuerySet[McpServer]:
        valid = Count("approvals", filter=Q(approvals__server_updated_at=F("updated_at")))
        return super().get_queryset(request).annotate(valid=valid, given=Count("approvals"))

    def page_context(self, request: HttpRequest, resource: McpServer) -> dict[str, Any]:
        return {
            "state": self.state(resource),
            "changed": moment(resource.updated_at),
            **_tools_section(request, resource),
        }

    def form_page(
        self, request: HttpRequest, resource: McpServer, title: str, **context: Any
    ) -> HttpResponse:
        note = "Saving a change voids the approvals of its tools." if resource.approvals.exists() else ""
        return super().form_page(request, resource, title, note=note, **context)

    def state(self, server: McpServer) -> str:
        return enabled_badge(server.is_enabled)

    @admin.display(description="endpoint or command")
    def destination(self, server: McpServer) -> str:
        return shorten(server.endpoint or server.command, 80)

    @admin.display(description="approved tools")
    def tools(self, server: Any) -> str:
        lapsed = server.given - server.valid
        return f"{server.valid}, and {lapsed} lapsed" if lapsed else str(server.valid)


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


def _tools_section(request: HttpRequest, server: McpServer) -> dict[str, Any]:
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
