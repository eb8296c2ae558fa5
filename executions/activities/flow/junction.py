from collections.abc import Iterator

from executions.activities.contract import Activity, Done, Outcome, StepContext
from workflows.definition.catalog import catalog
from workflows.definition.graph import Graph, Node
from workflows.definition.joins import JunctionConfig, winners_needed
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.templates import has_template
from workflows.definition.values import Json, indented, to_text


@catalog.register
class Junction(Activity):
    """Joins branches, and passes on the params of all its ancestors, except those on which they disagree."""

    name = "junction"
    icon = "merge"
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
        merged: dict[str, Json] = {}
        first: dict[str, tuple[Node, Json]] = {}
        withheld: dict[str, str] = {}
        for node, result in step.ancestors():
            withheld |= result.withheld
            for name, value in result.params.items():
                earlier, known = first.setdefault(name.casefold(), (node, value))
                if earlier is not node and to_text(known) != to_text(value):
                    steps = f"'{shorten(earlier.id)}' and '{shorten(node.id)}'"
                    withheld[name] = f"{steps} give it different values; read it from the one that you mean"
                elif not name.startswith("__"):
                    merged[name] = value
        unreadable = set(map(str.casefold, withheld))
        merged = {name: value for name, value in merged.items() if name.casefold() not in unreadable}
        output = indented({"mode": config.mode, "branchCount": len(merged), "values": merged})
        return Done(output, merged, withheld=withheld)
