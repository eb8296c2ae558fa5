from tests.access.table import DEFINITION, EDIT, EDIT_ANYWHERE, RUN, VIEW, Row, rows

API = [
    *rows(
        "api/designer/workflows/<guid:id>",
        "workflow",
        ("GET", "", VIEW),
        ("POST", "/validate", EDIT, {"definitionJson": DEFINITION}),
        ("POST", "/follow", EDIT, {"beforeJson": DEFINITION, "definitionJson": DEFINITION}),
        ("GET", "/parameters", RUN),
    ),
    *rows(
        "api/designer/runs/<guid:id>",
        "run",
        ("GET", "", VIEW),
        ("GET", "/text", VIEW),
        ("GET", "/steps/<int:position>", VIEW),
        ("GET", "/steps/<int:position>/text", VIEW),
        ("GET", "/steps/<int:position>/children", VIEW),
    ),
]
ADMIN_PAGES = [
    Row("GET", "admin/workflows/workflow/<uuid:pk>/designer/", VIEW, "workflow"),
    Row("GET", "admin/workflows/workflow/new/", EDIT_ANYWHERE),
    Row("POST", "admin/workflows/workflow/new/", EDIT_ANYWHERE, body={"name": "New", "folder": "{folder}"}),
]


def populate(world):
    pass
