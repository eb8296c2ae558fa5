from tests.access.table import EDIT, Row, rows
from tests.access.world import CONFIG
from workflows.models.scenario import SavedScenario

_PAGES = "admin/workflows/workflow/<uuid:pk>/"
_ONE = f"{_PAGES}scenarios/<uuid:scenario>/"
_PATH = "admin/workflows/workflow/{workflow}/scenarios/{scenario}/"

API = [Row("POST", "api/workflows/<guid:id>/rehearse", EDIT, "workflow")]
ADMIN_PAGES = [
    *rows(
        _PAGES,
        "workflow",
        ("GET", "rehearse/", EDIT),
        ("GET", "scenarios/add/", EDIT),
        ("POST", "scenarios/add/", EDIT, {"text": '{"name": "New"}'}),
        ("GET", "scenarios/download/", EDIT),
    ),
    Row("GET", _ONE, EDIT, path=_PATH),
    Row("POST", f"{_ONE}delete/", EDIT, path=f"{_PATH}delete/"),
]


def populate(world):
    text = f'{{"name": "{CONFIG}"}}'
    world.scenario = SavedScenario.objects.create(workflow=world.workflow, name=CONFIG, text=text)
