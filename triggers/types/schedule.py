from collections.abc import Iterator

from pydantic import Field

from executions.activities.contract import Activity, Done, Outcome, StepContext
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import Level, Problem


@catalog.register
class ScheduleTrigger(Activity):
    """A root that passes the run's inputs on as params. Its schedule is stored, but starts no runs."""

    name = "scheduleTrigger"
    category = "trigger"
    has_open_outputs = True
    republishes = True

    class Config(NodeConfig):
        cron_expression: str = Field(min_length=1, description="The schedule.")
        description: str = Field(default="", description="A note for people.")

    def reads_only(self, config: Config) -> bool:
        return True

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        message = "schedules do not start runs in this release; start it by hand or through the API"
        yield Problem(Level.WARNING, "schedule-inactive", message, node.id)

    def run(self, config: Config, step: StepContext) -> Outcome:
        return Done(params=step.inputs)
