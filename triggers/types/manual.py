from collections.abc import Mapping
from typing import Annotated

from pydantic import ConfigDict, Field

from executions.activities.contract import Activity, Done, Failed, Failure, Outcome, StepContext
from workflows.definition.catalog import catalog
from workflows.definition.config import TriggerConfig, Verbatim
from workflows.definition.graph import Node
from workflows.definition.parameters import Parameter, parameters_of
from workflows.definition.values import indented


@catalog.register
class ManualTrigger(Activity):
    """Starts a run by hand, from the API or from another workflow, and declares its inputs."""

    name = "manualTrigger"
    category = "trigger"
    has_open_outputs = True
    republishes = True

    class Config(TriggerConfig):
        model_config = ConfigDict(json_schema_extra={"x-templates": False})

        title: Annotated[str, Verbatim] = Field(default="", description="The heading of the run form.")
        description: Annotated[str, Verbatim] = Field(default="", description="Shown in the run form.")
        parameters: Annotated[list[Parameter], Verbatim] = Field(
            default=[], description="The inputs. Each becomes a param of this step."
        )

    def reads_only(self, config: Config) -> bool:
        return True

    def input_defaults(self, node: Node) -> Mapping[str, str]:
        return {each.name: each.default for each in parameters_of(node) if each.default is not None}

    def run(self, config: Config, step: StepContext) -> Outcome:
        params = {each.name: step.inputs.get(each.name, "") for each in config.parameters}
        blank = [each.name for each in config.parameters if each.required and not params[each.name].strip()]
        if blank:
            return Failed(f"Required parameter(s) missing: {', '.join(blank)}", Failure.PERMANENT)
        return Done(indented(params), params)
