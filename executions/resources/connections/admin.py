"""The "Test connection" button of a database connection."""

from django.contrib import messages
from django.http import HttpRequest
from django.urls import URLPattern

from executions.remote.database_test import try_database
from nodepilot.core.admin.pages import actor_of
from workflows.models.connection import Connection
from workflows.resources.connections.admin import ConnectionAdmin


class TestedConnectionAdmin(ConnectionAdmin):
    def pages(self) -> list[URLPattern]:
        return [*super().pages(), self.button("test", _test)]


def _test(request: HttpRequest, connection: Connection) -> None:
    result = try_database(actor_of(request), connection)
    if result.success:
        messages.success(request, f"Connected to {result.version}.")
    else:
        messages.error(request, f"The test failed. {result.error}")
