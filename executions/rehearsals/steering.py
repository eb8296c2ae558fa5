"""Changes a graph so that a run on made-up data is sure to arrive at one step."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace

from executions.rehearsals.made_up import MadeUp
from executions.rehearsals.scenario import place_of
from workflows.definition.graph import Graph, Node


def way_to(graph: Graph, node: Node) -> Sequence[int]:
    """The nodes on a shortest way from a root, or nothing if there is no way."""
    ways = {index: [index] for index in graph.roots}
    waiting = deque(ways)
    while waiting and node.index not in ways:
        for edge in graph.outgoing[source := waiting.popleft()]:
            if edge.target not in ways and edge.target not in graph.on_cycle:
                ways[edge.target] = [*ways[source], edge.target]
                waiting.append(edge.target)
    return ways.get(node.index, [])


def steered_to(graph: Graph, node: Node, made_up: MadeUp) -> Mapping[tuple[str, ...], Graph] | None:
    """By their loops: the graphs in which the edges on the way are open, and each loop has one item."""
    steered = {}
    goal = node
    while True:
        if not (way := set(way_to(graph, goal))):
            return None
        edges = [
            replace(edge, shortcut=None, expression=None) if edge.target in way else edge
            for edge in graph.edges
        ]
        nodes = [goal if each.index == goal.index else each for each in graph.nodes]
        steered[tuple(graph.loops)] = Graph(nodes, edges, graph.around)
        if not graph.around:
            return steered
        graph, loop = graph.around
        one_item = [made_up.item(place_of(graph, loop))]
        goal = replace(
            loop, config={**loop.config, "items": one_item, "itemsFormat": "json", "batchSize": None}
        )
