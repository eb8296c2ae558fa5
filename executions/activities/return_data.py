from pydantic import Field

from executions.activities.contract import Activity, Done, Outcome, StepContext
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.values import Json, compact


@catalog.register
class ReturnData(Activity):
    """Sets what the run returns to its caller. The run goes on, and a later one replaces the whole value."""

    name = "returnData"
    category = "controlFlow"
    has_open_outputs = True

    class Config(NodeConfig):
        data: dict[str, Json] = Field(description="Each value keeps its type, and is a param of this step.")

    def reads_only(self, config: Config) -> bool:
        return True

    def run(self, config: Config, step: StepContext) -> Outcome:
        return Done(compact(config.data), config.data, returns=config.data)
