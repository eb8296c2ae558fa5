from tests.access.table import VIEW, Row

API = []
ADMIN_PAGES = [Row("GET", "admin/workflows/workflow/<uuid:pk>/designer/", VIEW, "workflow")]


def populate(world):
    pass
