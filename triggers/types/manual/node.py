from collections.abc import Iterator, Mapping
from typing import Annotated

from pydantic import ConfigDict, Field

from executions.activities.contract import Done, Failed, Failure, Outcome, StepContext
from triggers.types.contract import Trigger
from workflows.definition.catalog import catalog
from workflows.definition.config import TriggerConfig, Verbatim
from workflows.definition.graph import Graph, Node
from workflows.definition.parameters import (
    InvalidInputs,
    Parameter,
    checked_inputs,
    input_type,
    parameters_of,
)
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.values import Json, indented, to_text

_MOST_INSTANT_VALUES, _MOST_INSTANT_CHARACTERS = 100, 8192


@catalog.register
class ManualTrigger(Trigger):
    """Starts a run by hand, from the API or from another workflow, and declares its inputs."""

    name = "manualTrigger"
    icon = "mouse-pointer-click"

    class Config(TriggerConfig):
        model_config = ConfigDict(json_schema_extra={"x-templates": False})

        title: Annotated[str, Verbatim] = Field(default="", description="The heading of the run form.")
        description: Annotated[str, Verbatim] = Field(default="", description="Shown in the run form.")
        parameters: Annotated[list[Parameter], Verbatim] = Field(
            default=[], description="The inputs. Each becomes a param of this step."
        )

    def input_defaults(self, node: Node) -> Mapping[str, Json]:
        return {each.name: each.default for each in parameters_of(node) if "default" in each.model_fields_set}

    def param_types(self, node: Node) -> Mapping[str, str]:
        return {each.name: each.type for each in parameters_of(node)}

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        field, written = "config.parameters", node.config.get("parameters")
        for entry in written if isinstance(written, list) else ():
            if isinstance(entry, dict) and entry.get("type") and not input_type(entry["type"]):
                message = f"the type '{shorten(entry['type'])}' is unknown, so the input is text"
                yield Problem(Level.WARNING, "unknown-input-type", message, node.id, field=field)
        for each in parameters_of(node):
            try:
                each.model_copy(update={"required": False}).read(each.default)
            except ValueError as error:
                message = f"the default of '{shorten(each.name)}' {error}"
                yield Problem(Level.ERROR, "invalid-config", message, node.id, field=field)

    def is_instant(self, config: Config, step: StepContext) -> bool:
        values = [*step.inputs.values(), *(each.name for each in config.parameters)]
        is_flat = len(values) <= _MOST_INSTANT_VALUES and not any(isinstance(v, dict | list) for v in values)
        return is_flat and sum(len(to_text(each)) for each in values) <= _MOST_INSTANT_CHARACTERS

    def run(self, config: Config, step: StepContext) -> Outcome:
        # A start by hand was checked already, but not a rehearsal, nor what another trigger left out.
        try:
            given = checked_inputs(config.parameters, step.inputs)
        except InvalidInputs as error:
            return Failed(str(error), Failure.PERMANENT)
        params = {each.name: given.get(each.name, each.left_out) for each in config.parameters}
        return Done(indented(params), params)
