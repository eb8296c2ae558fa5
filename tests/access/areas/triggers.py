from tests.access.table import KEY_ONLY, SIGNED_IN, VIEW, VIEW_ANY, Row
from tests.access.world import CONFIG, NAME
from tests.support.api import stored_workflow
from tests.support.definitions import chain, node
from triggers.models.sources import TriggerSource
from triggers.notes import note_refusal

_NEXT_FIRES = "api/triggers/schedule/next-fires"
_SOURCES = "admin/triggers/triggersource/"

API = [Row("GET", _NEXT_FIRES, SIGNED_IN, path=f"{_NEXT_FIRES}?cron=@daily"), Row("GET", "metrics", KEY_ONLY)]
ADMIN_PAGES = [
    Row("GET", _SOURCES, VIEW_ANY),
    Row("GET", f"{_SOURCES}<uuid:pk>/change/", VIEW, "source"),
    Row("GET", f"{_SOURCES}<uuid:pk>/", SIGNED_IN, "source"),
]


def populate(world):
    definition = chain(node("inbox", "fileWatcherTrigger", {"directory": f"/srv/{CONFIG}"}))
    workflow = stored_workflow(f"{NAME}-watching", definition, folder=world.folder)
    note_refusal(workflow, "inbox", CONFIG)
    world.source = TriggerSource.objects.get(workflow=workflow)
