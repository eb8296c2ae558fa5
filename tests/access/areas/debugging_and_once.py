from executions.models import OnceKey
from tests.access.table import EDIT, EDIT_ANYWHERE, SIGN_IN, SIGNED_IN, USE, VIEW, Row
from tests.access.world import CONFIG

API = [
    Row("GET", "api/executions/<guid:id>/paused-steps", VIEW, "run"),
    # Nobody started the run, and it has no paused step.
    Row(
        "POST", "api/executions/<guid:id>/resume", (SIGN_IN, 404, 403, 403, 403, 409), "run", {"stepId": "a"}
    ),
    Row(
        "POST",
        "api/workflows/<guid:id>/steps/<path:step>/test",
        EDIT,
        path="api/workflows/{workflow}/steps/tell/test",
    ),
]
ADMIN_PAGES = [
    Row("GET", "admin/executions/oncekey/", EDIT_ANYWHERE),
    Row("GET", "admin/executions/oncekey/<uuid:pk>/", SIGNED_IN, "once_key"),
    Row("GET", "admin/executions/oncekey/<uuid:pk>/change/", USE, "once_key"),
    Row("POST", "admin/executions/oncekey/<uuid:pk>/change/", USE, "once_key", {"decision": "skip"}),
]


def populate(world):
    world.once_key = OnceKey.objects.create(workflow=world.workflow, key=CONFIG, state="unknown")
