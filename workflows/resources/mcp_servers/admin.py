"""MCP servers. Secrets go in and never come out."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count, F, Q, QuerySet
from django.http import HttpRequest, HttpResponse

from nodepilot.core.admin.display import enabled_badge, moment
from nodepilot.core.admin.fields import LinesField
from workflows.definition.problems import shorten
from workflows.models.mcp_server import McpServer
from workflows.resources.admin.forms import ResourceForm
from workflows.resources.admin.pages import ResourceAdmin
from workflows.rights import Rights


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
    read_at = MomentField()

    class Meta:
        model = McpServer
        fields = (
            *("name", "transport", "command", "argument_lines", "endpoint"),
            *("secrets", "remove_secrets", "is_enabled"),
        )

    def __init__(self, data: Any, rights: Rights, server: McpServer) -> None:
        super().__init__(data, rights, server)
        self.initial.update(argument_lines="\n".join(server.arguments), read_at=server.updated_at.isoformat())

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
        return not self.instance._state.adding and set(self.changed_data) <= {"read_at"}

    def submit(self) -> None:
        given = self.cleaned_data
        # Only then, since lines cannot hold every argument that the API can store.
        if "argument_lines" in self.changed_data:
            self.instance.arguments = [
                line.strip() for line in given["argument_lines"].split("\n") if line.strip()
            ]
        self.kind.save(self.rights.user, self.instance, read_at=given["read_at"], **self.entered_secrets())


class McpServerAdmin(ResourceAdmin[McpServer]):
    list_display = ("name", "state", "destination", "tools")
    form_class = ServerForm
    introduction = (
        "An MCP server offers tools to agents. An admin approves each tool, "
        "and only those that declare themselves read-only."
    )
    if_deleted = "Its secrets and approvals go too, and agents that use its tools will fail."
    saved_message = "Saved '{name}'."

    def get_queryset(self, request: HttpRequest) -> QuerySet[McpServer]:
        valid = Count("approvals", filter=Q(approvals__server_updated_at=F("updated_at")))
        return super().get_queryset(request).annotate(valid=valid, given=Count("approvals"))

    def page_context(self, request: HttpRequest, resource: McpServer) -> dict[str, Any]:
        return {"state": enabled_badge(resource.is_enabled), "changed": moment(resource.updated_at)}

    def form_page(
        self, request: HttpRequest, resource: McpServer, title: str, **context: Any
    ) -> HttpResponse:
        note = "Saving a change voids the approvals of its tools." if resource.approvals.exists() else ""
        return super().form_page(request, resource, title, note=note, **context)

    @admin.display
    def state(self, server: McpServer) -> str:
        return enabled_badge(server.is_enabled)

    @admin.display(description="endpoint or command")
    def destination(self, server: McpServer) -> str:
        return shorten(server.endpoint or server.command, 80)

    @admin.display(description="approved tools")
    def tools(self, server: Any) -> str:
        lapsed = server.given - server.valid
        return f"{server.valid}, and {lapsed} lapsed" if lapsed else str(server.valid)
