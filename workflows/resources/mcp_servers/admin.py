"""MCP servers. Secrets go in and never come out."""

from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, F, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_safe

from executions.resources.admin import mcp_servers
from executions.resources.admin.mcp_servers import SERVER_PAGE, MomentField, find_server
from nodepilot.core.admin.display import enabled_badge, moment
from nodepilot.core.admin.fields import LinesField, forget_and_ask_again
from nodepilot.core.admin.pages import VerbAdmin, actor_of, posted, refusal_as_form_error, way_back
from nodepilot.core.roles import require
from workflows.definition.problems import shorten
from workflows.models.mcp_server import McpServer
from workflows.resources.admin import delete_view, render_in_section
from workflows.resources.mcp_servers.verbs import delete_server, save_server, visible_servers


class ServerForm(forms.ModelForm[McpServer]):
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
    read_at = MomentField()

    class Meta:
        model = McpServer
        fields = (
            *("name", "transport", "command", "argument_lines", "endpoint"),
            *("secrets", "remove_secrets", "is_enabled"),
        )

    def __init__(self, data: Any, server: McpServer) -> None:
        initial = {"argument_lines": "\n".join(server.arguments), "read_at": server.updated_at.isoformat()}
        super().__init__(data, instance=server, initial=initial)
        if server.sealed_secrets:
            self.fields["secrets"].help_text += " They are never shown. Leave this blank to keep them."
        else:
            del self.fields["remove_secrets"]

    def clean_secrets(self) -> dict[str, str]:
        secrets = {}
        for number, line in enumerate(self.cleaned_data["secrets"].split("\n"), 1):
            name, equals, value = line.partition("=")
            if equals and name.strip() not in secrets:
                secrets[name.strip()] = value.strip()
            elif line.strip():
                raise forms.ValidationError(f"Line {number} must be NAME=value, with a name of its own.")
        return secrets

    def save_as(self, request: HttpRequest) -> None:
        given = self.cleaned_data
        # Only then, since lines cannot hold every argument that the API can store.
        if "argument_lines" in self.changed_data:
            self.instance.arguments = [
                line.strip() for line in given["argument_lines"].split("\n") if line.strip()
            ]
        secrets = given["secrets"] or ({} if given.get("remove_secrets") else None)
        read_at: datetime = given["read_at"]
        save_server(actor_of(request), self.instance, secrets, read_at)

    def forget_secrets(self) -> None:
        forget_and_ask_again(self, "secrets", "secrets")


@require_safe
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    server = find_server(request, pk)
    facts = {
        "state": enabled_badge(server.is_enabled),
        "changed": moment(server.updated_at),
        **mcp_servers.section(request, server),
    }
    return render_in_section(request, McpServer, "mcpserver/page", server.name, server=server, **facts)


@sensitive_post_parameters("secrets")
def add(request: HttpRequest) -> HttpResponse:
    require(actor_of(request), "workflows.add_mcpserver", "add MCP servers")
    return _edit(request, McpServer(), "Add an MCP server")


@sensitive_post_parameters("secrets")
def edit(request: HttpRequest, pk: UUID) -> HttpResponse:
    require(actor_of(request), "workflows.change_mcpserver", "change MCP servers")
    server = find_server(request, pk)
    note = "Saving a change voids the approvals of its tools." if server.approvals.exists() else ""
    return _edit(request, server, f"Edit '{server}'", note)


def _edit(request: HttpRequest, server: McpServer, title: str, note: str = "") -> HttpResponse:
    back = way_back(server)
    form = ServerForm(posted(request), server)
    if form.is_valid():
        if not server._state.adding and set(form.changed_data) <= {"read_at"}:
            messages.info(request, "Nothing was changed.")
            return redirect(SERVER_PAGE, server.pk)
        with refusal_as_form_error(form):
            form.save_as(request)
            messages.success(request, f"Saved '{server}'.")
            return redirect(SERVER_PAGE, server.pk)
    form.forget_secrets()
    return render_in_section(request, McpServer, "resource/form", title, form=form, back=back, note=note)


@admin.register(McpServer)
class McpServerAdmin(VerbAdmin[McpServer]):
    change_list_template = "admin/workflows/mcpserver/list.html"
    list_display = ("name", "state", "destination", "tools")

    def get_queryset(self, request: HttpRequest) -> QuerySet[McpServer]:
        standing = Count("approvals", filter=Q(approvals__server_updated_at=F("updated_at")))
        return visible_servers(actor_of(request)).annotate(standing=standing, given=Count("approvals"))

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        return super().changelist_view(request, {"title": "MCP servers"})

    def pages(self) -> list[URLPattern]:
        consequence = "Its secrets and approvals go too, and agents that use its tools will fail."
        return [
            self.route("add/", add, "add"),
            *self.object_routes(show),
            self.route("<uuid:pk>/edit/", edit, "edit"),
            self.route("<uuid:pk>/discover/", mcp_servers.discover, "discover"),
            self.route("<uuid:pk>/approve/", mcp_servers.approve, "approve"),
            self.route("<uuid:pk>/revoke/", mcp_servers.revoke, "revoke"),
            self.route("<uuid:pk>/delete/", delete_view(find_server, delete_server, consequence), "delete"),
        ]

    @admin.display
    def state(self, server: McpServer) -> str:
        return enabled_badge(server.is_enabled)

    @admin.display(description="endpoint or command")
    def destination(self, server: McpServer) -> str:
        return shorten(server.endpoint or server.command, 80)

    @admin.display(description="approved tools")
    def tools(self, server: Any) -> str:
        lapsed = server.given - server.standing
        return f"{server.standing}, and {lapsed} lapsed" if lapsed else str(server.standing)
