"""Finds the steps that a deletion or an insertion lets run more easily.

Cutting or narrowing a way into a step usually holds the step back. It does the opposite in two places:
a loop's body starts at each step that no edge leads to, and a join passes over the edge of a source that
did not run.
"""

from collections.abc import Iterator

from workflows.definition.graph import Edge, Graph, Node
from workflows.definition.joins import meaning_of, winners_needed
from workflows.definition.problems import shorten
from workflows.definition.structure import read_graph
from workflows.definition.values import Json


def opened_gates(before: Json, after: Json) -> Iterator[str]:
    """One sentence for each. It errs on the side of asking."""
    former = {tuple(each.loops): each for each in read_graph(before).with_bodies()}
    for graph in read_graph(after).with_bodies():
        if was := former.get(tuple(graph.loops)):
            yield from _new_starts(was, graph)
            yield from _weaker_joins(was, graph)


def _new_starts(was: Graph, graph: Graph) -> Iterator[str]:
    roots = set(was.roots)
    for root in (graph.nodes[index] for index in graph.roots):
        if (node := was.node(root.id)) is None or node.index in roots:
            continue
        earlier = list(was.ancestors(node))
        is_conditional = any(
            _asks(edge, was) for each in (node, *earlier) for edge in was.incoming[each.index]
        )
        lost_source = any(not graph.node(was.nodes[edge.source].id) for edge in was.incoming[node.index])
        skips_steps = lost_source and any(graph.node(each.id) for each in earlier)
        if is_conditional or skips_steps or not was.is_reachable(node):
            yield f"{_title(node)} would run for every item, since a body starts where no edge leads."


def _weaker_joins(was: Graph, graph: Graph) -> Iterator[str]:
    held_back: set[int] = set()
    """The steps that are gone, or may be skipped in a run in which they were not."""
    for node in (was.nodes[index] for index in was.sources_first):
        if (now := graph.node(node.id)) is None:
            held_back.add(node.index)
            continue
        edges = [edge for edge in was.incoming[node.index] if was.is_reachable(was.nodes[edge.source])]
        sources = {graph.nodes[edge.source].id for edge in graph.incoming[now.index]}
        if _is_bridged(edges, sources, was, graph, held_back) or now.index in graph.roots:
            continue
        if any(edge.source in held_back or was.nodes[edge.source].id not in sources for edge in edges):
            held_back.add(node.index)
        if len(edges) < 2 or node.join == "any" or winners_needed(node) or not graph.is_reachable(now):
            continue
        is_rerouted = bool(sources - {was.nodes[edge.source].id for edge in was.incoming[node.index]})
        for edge in edges:
            source = was.nodes[edge.source]
            is_detoured = is_rerouted and source.id not in sources and _asks(edge, was)
            guards = _asks(edge, was) or (meaning_of(edge, was) == "success" and graph.node(source.id))
            if is_detoured or (edge.source in held_back and guards):
                yield f"{_title(node)} could run without the condition of the edge from {_title(source)}."


def _is_bridged(edges: list[Edge], sources: set[str], was: Graph, graph: Graph, held_back: set[int]) -> bool:
    """Its only source is gone, and the edge into that one leads here instead, with both conditions."""
    if len(edges) != 1 or graph.node(was.nodes[edges[0].source].id):
        return False
    earlier = [edge.source for edge in was.incoming[edges[0].source]]
    return len(earlier) == 1 and sources == {was.nodes[earlier[0]].id} and earlier[0] not in held_back


def _asks(edge: Edge, graph: Graph) -> bool:
    """For more than that its source went well."""
    return meaning_of(edge, graph) in ("failed", "custom")


def _title(node: Node) -> str:
    return f"“{shorten(node.label)}”"
