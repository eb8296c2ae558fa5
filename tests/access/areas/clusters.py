from tests.access.table import MANAGE, Row

_PAGE = "admin/workflows/workflow/<uuid:pk>/cluster/"

API = [Row("PUT", "api/workflows/<guid:id>/cluster", MANAGE, "workflow", {"cluster": "dmz"})]
ADMIN_PAGES = [
    Row("GET", _PAGE, MANAGE, "workflow"),
    Row("POST", _PAGE, MANAGE, "workflow", {"cluster": "dmz"}),
]


def populate(world):
    pass
