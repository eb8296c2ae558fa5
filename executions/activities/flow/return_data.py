from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from executions.activities.contract import Activity, Done, Outcome, StepContext
from workflows.definition.catalog import catalog
from workflows.definition.config import NodeConfig, Verbatim
from workflows.definition.graph import Graph, Node
from workflows.definition.hints import Widget
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.sensitive import is_secret_entry
from workflows.definition.templates import has_template
from workflows.definition.values import Json, compact, to_text


@catalog.register
class ReturnData(Activity):
    """Sets what the run returns to its caller. The run goes on, and a later one replaces the whole value."""

    name = "returnData"
    icon = "corner-down-left"
    category = "controlFlow"
    has_open_outputs = True

    class Config(NodeConfig):
        data: dict[str, Json] = Field(description="Each value keeps its type, and is a param of this step.")
        reveal: Annotated[list[str], Verbatim, Widget("dataKeys")] = Field(
            default=[],
            description="The names in `data` that whoever started the run gets unmasked, through the API "
            "or the command line. Pages and other readers still show the mask.",
        )

    def reads_only(self, config: Config) -> bool:
        return True

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        data, listed = node.config.get("data"), node.config.get("reveal")
        # Only a loop reads what its body returns, and it gets the real values.
        if not isinstance(data, dict) or graph.around:
            return
        revealed = {to_text(name).casefold(): name for name in listed} if isinstance(listed, list) else {}
        for name, value in data.items():
            if revealed.pop(name.casefold(), None) is None and is_secret_entry(name, value, graph):
                message = (
                    "is masked, so a caller outside gets *** unless config.reveal lists it. "
                    "A parent workflow gets the real value either way"
                )
                yield Problem(Level.WARNING, "masked-return", message, node.id, field=f"config.data.{name}")
        for name in () if any(map(has_template, data)) else revealed.values():
            message = f"'{shorten(to_text(name))}' is not in config.data"
            yield Problem(Level.ERROR, "invalid-config", message, node.id, field="config.reveal")

    def run(self, config: Config, step: StepContext) -> Outcome:
        return Done(compact(config.data), config.data, returns=config.data, reveal=config.reveal)
