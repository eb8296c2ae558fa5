from tests.access.table import EDIT, SIGNED_IN, Row

_KINDS = ("machine", "credential", "workflow", "connection", "calendar", "skill", "mcpServer")

API = [
    *(Row("GET", "api/choices/<str:kind>", SIGNED_IN, path=f"api/choices/{kind}") for kind in _KINDS),
    Row("GET", "api/workflows/<guid:id>/variables", EDIT, "workflow"),
]
ADMIN_PAGES = []


def populate(world):
    pass
