from tests.access.table import VIEW, Row

ROWS = [Row("GET", "admin/workflows/workflow/<uuid:pk>/designer/", VIEW, "workflow")]
