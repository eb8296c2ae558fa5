from pydantic import Field

from executions.activities.contract import Activity, Done, Outcome, StepContext
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig
from workflows.definition.values import Json, compact, to_text


@catalog.register
class ReturnData(Activity):
    """Sets what the run returns to its caller. The run goes on, and a later one replaces the whole value."""

    name = "returnData"
    category = "controlFlow"
    has_open_outputs = True

    class Config(NodeConfig):
        data: dict[str, Json] = Field(description="Each value becomes text, and a param of this step.")

    def reads_only(self, config: Config) -> bool:
        return True

    def run(self, config: Config, step: StepContext) -> Outcome:
        values = {name: to_text(value) for name, value in config.data.items()}
        return Done(compact(values), values, returns=values)
