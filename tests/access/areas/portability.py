from tests.access.table import EDIT, EDIT_ANYWHERE, Row

API = []
ADMIN_PAGES = [
    Row("GET", "admin/workflows/workflow/<uuid:pk>/export/", EDIT, "workflow"),
    Row("GET", "admin/workflows/workflow/export/", EDIT_ANYWHERE),
    Row("POST", "admin/workflows/workflow/export/", EDIT_ANYWHERE),
]


def populate(world):
    pass
