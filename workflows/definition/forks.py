"""What edges mean, and which of them are alternatives."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import reduce
from operator import and_
from typing import Literal

from workflows.definition import conditions
from workflows.definition.graph import Edge, Graph
from workflows.definition.references import read_by_condition
from workflows.definition.values import compact, to_text

Meaning = Literal["unwritten", "always", "success", "failed", "custom"]


def meaning_of(edge: Edge, graph: Graph) -> Meaning:
    """`success` and `failed` are about the edge's own source."""
    if edge.expression is not None:
        return "custom"
    written = to_text(edge.shortcut).strip()
    if written.lower() in ("", "always"):
        return "always" if written else "unwritten"
    step, _, ending = written.rpartition(".")
    if graph.nodes[edge.source] not in graph.named(step):
        return "custom"
    return "failed" if ending.lower() == "failed" else "success"


class Forks:
    """Tells alternatives from parallel branches.

    Each condition is a bit. Two that read the same values but differ count as the sides of one fork.
    """

    def __init__(self, graph: Graph, meanings: Mapping[Edge, Meaning], starts: list[int]) -> None:
        self._starts = starts
        bits: dict[tuple[Hashable, str], int] = {}
        sides: dict[Hashable, int] = defaultdict(int)
        asked = {edge: _question(edge, graph, meanings[edge]) for edges in graph.incoming for edge in edges}
        for question in filter(None, asked.values()):
            sides[question[0]] |= bits.setdefault(question, 1 << len(bits))
        self._passed = [(0, 0)] * len(graph.nodes)
        """By step: the conditions that hold whenever it runs, and those that never do then."""
        self._own = {
            edge: (bits[question], sides[question[0]] & ~bits[question]) if question else (0, 0)
            for edge, question in asked.items()
        }
        for index in graph.sources_first:
            if ways := [self._open(edge) for edge in graph.incoming[index]]:
                held, ruled_out = zip(*ways, strict=True)
                self._passed[index] = reduce(and_, held), reduce(and_, ruled_out)

    def exclude(self, edge: Edge, other: Edge) -> bool:
        """Whether `other` cannot be open in a run in which the source of `edge` ran."""
        (held, ruled_out), (other_held, other_ruled_out) = self._passed[edge.source], self._open(other)
        # One that follows the source's own outcome is a fallback, or waits for the same success.
        outcome = self._own[edge][0] | self._own[edge][1]
        shares_a_start = self._starts[edge.source] & self._starts[other.source]
        return bool(not shares_a_start or held & other_ruled_out or other_held & (ruled_out | outcome))

    def _open(self, edge: Edge) -> tuple[int, int]:
        before, own = self._passed[edge.source], self._own[edge]
        return before[0] | own[0], before[1] | own[1]


def _question(edge: Edge, graph: Graph, meaning: Meaning) -> tuple[Hashable, str] | None:
    """What the edge's condition looks at, and what it asks of that."""
    if meaning in ("success", "failed"):
        return edge.source, meaning
    try:
        condition = conditions.edge_condition(edge, graph)
    except conditions.InvalidCondition:
        return None
    if condition is None:
        return None
    read = frozenset(str(reference).casefold() for _, reference in read_by_condition(condition, graph))
    return read, compact([edge.shortcut, edge.expression])
