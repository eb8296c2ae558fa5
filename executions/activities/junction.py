from collections.abc import Iterator

from executions.activities.contract import Activity, Done, Outcome, StepContext
from workflows.definition.catalog import catalog
from workflows.definition.graph import Graph, Node
from workflows.definition.joins import JunctionConfig, winners_needed
from workflows.definition.problems import Level, Problem
from workflows.definition.templates import has_template
from workflows.definition.values import indented


@catalog.register
class Junction(Activity):
    """Joins branches, and passes on the params of all its ancestors."""

    name = "junction"
    category = "controlFlow"
    has_open_outputs = True
    republishes = True
    Config = JunctionConfig

    def reads_only(self, config: JunctionConfig) -> bool:
        return True

    def check(self, node: Node, graph: Graph) -> Iterator[Problem]:
        for key in ("mode", "requiredCount"):
            if has_template(node.config.get(key)):
                message = "cannot be a template, because it is needed before the step's sources have run"
                yield Problem(Level.ERROR, "invalid-config", message, node.id, field=f"config.{key}")
        sources = len(graph.incoming[node.index])
        if 0 < sources < (winners_needed(node) or 0):
            message = f"is more than its {sources} source(s), so the junction is always skipped"
            yield Problem(Level.WARNING, "unreachable", message, node.id, field="config.requiredCount")

    def run(self, config: JunctionConfig, step: StepContext) -> Outcome:
        merged = {
            name: value
            for _, result in step.ancestors()
            for name, value in result.params.items()
            if not name.startswith("__")
        }
        return Done(indented({"mode": config.mode, "branchCount": len(merged), "values": merged}), merged)
