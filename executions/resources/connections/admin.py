"""Database connections, and their test. A password goes in and never comes out."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest
from django.urls import URLPattern
from django.utils.html import format_html

from executions.remote.databases import try_database
from nodepilot.core.admin.display import badge, name_with_aside
from nodepilot.core.admin.fields import LinesField
from nodepilot.core.admin.pages import actor_of
from workflows.admin.access import rights_of
from workflows.models.connection import Connection
from workflows.resources.admin import ResourceAdmin, ResourceForm, password_field


class ConnectionForm(ResourceForm[Connection]):
    password = password_field(required=False)
    remove_password = forms.BooleanField(label="Remove the stored password", required=False)
    ca_certificate = LinesField(
        label="CA certificate",
        code=True,
        required=False,
        help_text="In PEM form. If given, only this authority is trusted.",
    )

    class Meta:
        model = Connection
        fields = (
            *("name", "description", "provider", "host", "port", "database", "username", "password"),
            *("remove_password", "tls", "ca_certificate", "is_read_only"),
        )
        widgets = {
            "port": forms.NumberInput({"class": "short"}),
            "username": forms.TextInput({"autocomplete": "off"}),
        }


def _test(request: HttpRequest, connection: Connection) -> None:
    result = try_database(actor_of(request), connection)
    if result.success:
        messages.success(request, f"Connected to {result.version}.")
    else:
        messages.error(request, f"The test failed. {result.error}")


class ConnectionAdmin(ResourceAdmin[Connection]):
    list_display = ("title", "provider", "place", "access")
    list_display_links = None
    search_fields = ("name", "description", "host", "database")
    form_class = ConnectionForm
    introduction = (
        "A connection is a database that SQL steps and database triggers use by name, "
        "so that no workflow holds its password."
    )
    if_deleted = "Steps and triggers that name it will fail. The database itself stays as it is."

    def pages(self) -> list[URLPattern]:
        return [*super().pages(), self.button("test", _test)]

    def page_context(self, request: HttpRequest, resource: Connection) -> dict[str, Any]:
        return {"badges": self.access(resource), "may_test": rights_of(request).may_use(resource)}

    @admin.display(description="name", ordering="name")
    def title(self, connection: Connection) -> str:
        return name_with_aside(self.url("change", connection.pk), connection, connection.description)

    def access(self, connection: Connection) -> str:
        is_file = connection.provider == Connection.Provider.SQLITE
        warnings = {"disable": "Not encrypted", "require": "Certificate not checked"}
        warning = "" if is_file else warnings.get(connection.tls, "")
        access = badge("Only reads", "note") if connection.is_read_only else "Reads and writes"
        return format_html("{} {}", access, warning and badge(warning, "warning"))
