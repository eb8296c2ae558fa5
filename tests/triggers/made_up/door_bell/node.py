from executions.activities.contract import Done
from triggers.types.contract import WatchedTrigger
from workflows.definition.catalog import catalog
from workflows.definition.config import TriggerConfig


@catalog.register
class DoorBellTrigger(WatchedTrigger):
    """Starts a run when somebody rings."""

    name = "doorBellTrigger"
    icon = "bell"
    source = "triggers.types.door_bell.source.DoorBellSource"
    event_input = "visitor"
    outputs = {"visitor": "Who rang."}
    depends_on = ("workflows.Machine",)
    chores = ("triggers.types.door_bell.source.dust",)

    class Config(TriggerConfig):
        door_name: str = "front"

    def summary(self, config):
        return f"The {config.door_name} door"

    def probe(self, config, step):
        return Done("Nobody is there.")
