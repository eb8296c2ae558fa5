"""Which triggers take part in a run."""

from pydantic import TypeAdapter, ValidationError

from workflows.definition.graph import Graph, Node
from workflows.definition.problems import shorten

_FLAG = TypeAdapter(bool)


def was_fired(node: Node, graph: Graph, trigger_node: str) -> bool:
    """A run that names no trigger fires the manual ones, or all if there is none."""
    if not node.is_trigger:
        return False
    if trigger_node:
        return node.id == trigger_node
    return node.type == "manualTrigger" or not graph.manual_triggers


def runs_only_when_fired(node: Node) -> bool:
    """False also for a template or a mistake, which only the step itself can judge."""
    written = node.config.get("onlyWhenFired")
    try:
        return node.is_trigger and (written in (None, "") or _FLAG.validate_python(written))
    except ValidationError:
        return False


def idle_triggers(graph: Graph, trigger_node: str) -> set[int]:
    """Those that such a run skips."""
    roots = (graph.nodes[index] for index in graph.roots)
    return {n.index for n in roots if runs_only_when_fired(n) and not was_fired(n, graph, trigger_node)}


def why_nothing_starts(graph: Graph, trigger_node: str) -> str:
    """Empty unless such a run would succeed without doing the workflow's work."""
    for node in (graph.nodes[index] for index in sorted(graph.on_cycle)):
        if graph.around or graph.is_reachable(node):
            return f"The step '{shorten(node.label)}' is on a cycle, so it can never run. Use a loop."
    idle = idle_triggers(graph, trigger_node)
    passed_over = [graph.nodes[index] for index in sorted(idle) if graph.outgoing[index]]
    if not passed_over or any(graph.outgoing[index] for index in graph.roots if index not in idle):
        return ""
    fired = [graph.nodes[i] for i in graph.roots if was_fired(graph.nodes[i], graph, trigger_node)]
    if not fired:
        return f"The trigger '{shorten(trigger_node)}' fired, but this version has no such enabled trigger."
    return (
        f"The trigger '{shorten(fired[0].label)}' fired, but leads to no step. Connect it, or set "
        f"onlyWhenFired to false on '{shorten(passed_over[0].label)}'."
    )
