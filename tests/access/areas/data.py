"""Connections and calendars. The editor may use the connection, which is an empty SQLite file."""

from django.conf import settings

from nodepilot.core.crypto import seal
from tests.access.table import ADMIN, BEYOND_USE, SIGNED_IN, USE, USE_ANY, _api_grants, _form, _grant, rows
from tests.access.world import NAME, SECRET
from workflows.models.calendar import Calendar
from workflows.models.connection import Connection
from workflows.verbs.grants import grant

_CONNECTION = {
    "name": "New",
    "provider": "postgres",
    "host": "db.invalid",
    "tls": "require",
    "password": "pw",
}
_CALENDAR = {"name": "New"}

API = [
    *rows(
        "api/connections",
        "connection",
        ("GET", "", USE_ANY),
        ("POST", "", ADMIN, _CONNECTION),
    ),
    *rows(
        "api/connections/<guid:id>",
        "connection",
        ("GET", "", USE),
        ("PUT", "", BEYOND_USE, _CONNECTION),
        ("DELETE", "", BEYOND_USE),
        ("POST", "/test", USE),
        *_api_grants(BEYOND_USE, "use"),
    ),
    *rows(
        "api/calendars",
        "calendar",
        ("GET", "", ADMIN),
        ("POST", "", ADMIN, _CALENDAR),
        ("GET", "/<guid:id>", ADMIN),
        ("PUT", "/<guid:id>", ADMIN, _CALENDAR),
        ("DELETE", "/<guid:id>", ADMIN),
        ("GET", "/<guid:id>/days-off", ADMIN),
    ),
]

ADMIN_PAGES = [
    *rows("admin/workflows/connection/", "", ("GET", "", USE_ANY), *_form("add/", ADMIN, _CONNECTION)),
    *rows(
        "admin/workflows/connection/<uuid:pk>/",
        "connection",
        ("GET", "", SIGNED_IN),
        ("GET", "change/", USE),
        *_form("edit/", BEYOND_USE, _CONNECTION),
        ("POST", "test/", USE),
        *_form("delete/", BEYOND_USE),
        _grant(BEYOND_USE, "use"),
    ),
    *rows("admin/workflows/calendar/", "", ("GET", "", ADMIN), *_form("add/", ADMIN, _CALENDAR)),
    *rows(
        "admin/workflows/calendar/<uuid:pk>/",
        "calendar",
        ("GET", "", SIGNED_IN),
        ("GET", "change/", ADMIN),
        *_form("edit/", ADMIN, _CALENDAR),
        *_form("delete/", ADMIN),
    ),
]


def populate(world):
    path = settings.NODEPILOT_HOME / "empty.db"
    path.touch()
    world.connection = Connection.objects.create(
        name=f"{NAME}-connection", provider="sqlite", database=str(path), sealed_password=seal(SECRET)
    )
    grant(None, world.connection, world.users["editor"], "use")
    world.calendar = Calendar.objects.create(name=f"{NAME}-calendar")
