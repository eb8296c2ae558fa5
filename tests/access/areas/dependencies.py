from tests.access.table import SIGNED_IN, USE, VIEW, Row

_ONE = "api/dependencies/<str:kind>/<guid:id>"
_RELATED = "relatedKind=machine&relatedId={machine}&direction=uses"

API = [
    Row("GET", "api/dependencies/objects", SIGNED_IN),
    Row("GET", _ONE, VIEW, path="api/dependencies/workflow/{workflow}?direction=uses"),
    Row("GET", _ONE, USE, path="api/dependencies/credential/{credential}"),
    Row("GET", f"{_ONE}/evidence", VIEW, path=f"api/dependencies/workflow/{{workflow}}/evidence?{_RELATED}"),
]
ADMIN_PAGES = []


def populate(world):
    pass
