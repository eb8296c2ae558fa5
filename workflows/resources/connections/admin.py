"""Database connections. A password goes in and never comes out."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from executions.remote.database_test import try_database
from nodepilot.core.admin.display import badge, name_with_aside
from nodepilot.core.admin.fields import LinesField, ask_again
from nodepilot.core.admin.pages import actor_of, posted, refusal_as_form_error, way_back
from nodepilot.core.roles import require
from workflows.admin.access import UsableAdmin, rights_of, visible_usable
from workflows.admin.grants import grant_view, grants_section
from workflows.models.connection import Connection
from workflows.resources.admin import delete_view, render_in_section
from workflows.resources.connections.verbs import delete_connection, save_connection

_PAGE = "admin:workflows_connection_change"
_IF_DELETED = "Steps and triggers that name it will fail. The database itself stays as it is."


class ConnectionForm(forms.ModelForm[Connection]):
    password = forms.CharField(
        strip=False, required=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )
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

    def __init__(self, data: Any, connection: Connection) -> None:
        super().__init__(data, instance=connection)
        if connection.sealed_password:
            self.fields["password"].help_text = "The password is never shown. Leave this blank to keep it."
        else:
            del self.fields["remove_password"]

    def new_password(self) -> str | None:
        return self.cleaned_data["password"] or ("" if self.cleaned_data.get("remove_password") else None)


def _find(request: HttpRequest, pk: UUID) -> Connection:
    return visible_usable(request, Connection, pk)


def _badges(connection: Connection) -> str:
    is_file = connection.provider == Connection.Provider.SQLITE
    warnings = {"disable": "Not encrypted", "require": "Certificate not checked"}
    warning = "" if is_file else warnings.get(connection.tls, "")
    access = badge("Only reads", "note") if connection.is_read_only else "Reads and writes"
    return format_html("{} {}", access, warning and badge(warning, "warning"))


@require_safe
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    connection = _find(request, pk)
    context = {
        "connection": connection,
        "badges": _badges(connection),
        "may_test": rights_of(request).may_use(connection),
        "grants": grants_section(request, connection),
    }
    return render_in_section(request, Connection, "connection/page", connection.name, **context)


@sensitive_post_parameters("password")
def edit(request: HttpRequest, pk: UUID | None = None) -> HttpResponse:
    connection, action = (_find(request, pk), "change") if pk else (Connection(), "add")
    require(actor_of(request), f"workflows.{action}_connection", f"{action} connections")
    title = f"Edit '{connection}'" if pk else "Add a connection"
    back = way_back(connection)
    form = ConnectionForm(posted(request), connection)
    if form.is_valid():
        with refusal_as_form_error(form, even_forbidden=True):
            save_connection(actor_of(request), connection, form.new_password())
            messages.success(request, f"Saved the connection '{connection}'.")
            return redirect(_PAGE, connection.pk)
    ask_again(form, "password", "password")
    return render_in_section(request, Connection, "data/form", title, form=form, back=back)


@require_POST
def test(request: HttpRequest, pk: UUID) -> HttpResponse:
    result = try_database(actor_of(request), _find(request, pk))
    if result.success:
        messages.success(request, f"Connected to {result.version}.")
    else:
        messages.error(request, f"The test failed. {result.error}")
    return redirect(_PAGE, pk)


@admin.register(Connection)
class ConnectionAdmin(UsableAdmin):
    change_list_template = "admin/workflows/connection/list.html"
    list_display = ("title", "provider", "place", "access")
    list_display_links = None
    search_fields = ("name", "description", "host", "database")

    def pages(self) -> list[URLPattern]:
        return [
            self.route("add/", edit, "add"),
            *self.object_routes(show),
            self.route("<uuid:pk>/edit/", edit, "edit"),
            self.route("<uuid:pk>/test/", test, "test"),
            self.route("<uuid:pk>/delete/", delete_view(_find, delete_connection, _IF_DELETED), "delete"),
            self.route("<uuid:pk>/grant/", grant_view(_find), "grant"),
        ]

    @admin.display(description="name", ordering="name")
    def title(self, connection: Connection) -> str:
        return name_with_aside(reverse(_PAGE, args=[connection.pk]), connection, connection.description)

    @admin.display
    def access(self, connection: Connection) -> str:
        return _badges(connection)
