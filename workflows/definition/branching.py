"""The checks of how a graph branches and joins."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property, reduce
from operator import and_

from pydantic import ValidationError

from workflows.definition import conditions, firing
from workflows.definition.catalog import NodeType
from workflows.definition.graph import Edge, Graph, Node
from workflows.definition.joins import Meaning, meaning_of, winners_needed
from workflows.definition.problems import Level, Problem, shorten
from workflows.definition.references import read_by_condition
from workflows.definition.values import compact, to_text


class _Forks:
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


class BranchChecker:
    """Finds the joins, edges and triggers that run other steps than their author is likely to mean."""

    def __init__(self, graph: Graph, types: Mapping[str, NodeType]) -> None:
        self._graph, self._types = graph, types
        self._meanings = {edge: meaning_of(edge, graph) for edge in graph.edges}

    def problems(self) -> Iterator[Problem]:
        for node in self._graph.nodes:
            if node.is_trigger and not node.disabled:
                yield from self._trigger(node)
            if (needed := winners_needed(node)) is not None:
                yield from self._race(node, needed)
                continue
            yield from self._join(node)
            for edge in self._graph.incoming[node.index]:
                yield from self._after_failure(edge)

    def _join(self, node: Node) -> Iterator[Problem]:
        incoming = self._graph.incoming[node.index]
        if len(incoming) < 2:
            return
        # A junction says by its mode that all conditions must hold. Nobody means that of failures.
        doubtful = {"failed"} if node.type == "junction" else {"failed", "custom"}
        if not node.join and any(self._meanings[edge] in doubtful for edge in incoming):
            message = (
                "is required, because several edges lead here and one has a failure or custom condition: "
                "'any' runs the step if one is open, 'all' only if none is closed"
            )
            yield Problem(Level.ERROR, "join-required", message, node.id, field="data.join")
        elif node.join == "any" and (pair := self._parallel_pair(incoming)):
            failing, other = (self._name(edge.source) for edge in pair)
            message = (
                f"is 'any', so the step runs after {other} even if {failing} failed; 'all' prevents that"
            )
            yield Problem(Level.WARNING, "any-over-parallel", message, node.id, field="data.join")

    def _parallel_pair(self, incoming: list[Edge]) -> tuple[Edge, Edge] | None:
        """An edge that asks for success, and one that can open the step in a run where that failed."""
        others = [edge for edge in incoming if self._meanings[edge] != "failed"]
        for edge in incoming:
            if self._meanings[edge] == "success" and not self._graph.nodes[edge.source].is_trigger:
                for other in others:
                    if other is not edge and not self._forks.exclude(edge, other):
                        return edge, other
        return None

    def _after_failure(self, edge: Edge) -> Iterator[Problem]:
        source, meaning = self._graph.nodes[edge.source], self._meanings[edge]
        if source.is_trigger and meaning == "failed":
            message = "is never taken, because a trigger that failed starts nothing"
            yield Problem(Level.WARNING, "unreachable", message, edge=edge.id, field="data.condition")
        is_tolerated = to_text(source.config.get("onError")).strip().lower() == "tolerate"
        if meaning != "unwritten" or source.is_trigger or source.type == "junction" or is_tolerated:
            return
        if (effect := self._next_effects.get(edge.target)) is not None:
            message = (
                f"is not set, so {self._name(effect)} runs even after {self._name(edge.source)} failed; "
                f"write '{shorten(source.id)}.success', or 'always' if that is meant"
            )
            yield Problem(
                Level.WARNING, "effect-after-failure", message, edge=edge.id, field="data.condition"
            )

    @cached_property
    def _next_effects(self) -> dict[int, int]:
        """For each step: itself if it has an effect, else one with an effect that follows its success."""
        found: dict[int, int] = {}
        for index in reversed(self._graph.sources_first):
            onward = (
                found[edge.target]
                for edge in self._graph.outgoing[index]
                if edge.target in found and self._meanings[edge] in ("unwritten", "always", "success")
            )
            effect = index if self._has_effect(self._graph.nodes[index]) else next(onward, None)
            if effect is not None:
                found[index] = effect
        return found

    def _has_effect(self, node: Node) -> bool:
        if (node_type := self._types.get(node.type)) is None:
            return False
        try:
            config = node_type.Config.from_written(node.config)
        except ValidationError:
            # A template may stand where the type decides it.
            return node_type.category == "action" or bool(node_type.workflow_key)
        return not node_type.reads_only(config)

    def _trigger(self, node: Node) -> Iterator[Problem]:
        graph = self._graph
        if graph.around or len(graph.roots) < 2:
            return
        if not graph.outgoing[node.index]:
            kinds = self._leading_kinds
            # Manual triggers fire together.
            has_company = node.type == "manualTrigger" and node.type in kinds
            if kinds and not has_company and not self._always_leads_on:
                message = "leads to no step while another trigger does, so a run that it starts fails"
                yield Problem(Level.WARNING, "idle-trigger", message, node.id)
        elif node.config.get("onlyWhenFired") is None and (meeting := self._meetings.get(node.index)):
            message = (
                f"is not set, so a run that another trigger starts reaches {self._name(meeting.target)} "
                f"without {self._name(meeting.source)}; set it to true if that is meant, else to false"
            )
            yield Problem(Level.WARNING, "partial-branch", message, node.id, field="config.onlyWhenFired")

    @cached_property
    def _leading_kinds(self) -> set[str]:
        return {self._graph.nodes[index].type for index in self._graph.roots if self._graph.outgoing[index]}

    @cached_property
    def _always_leads_on(self) -> bool:
        """Some trigger leads to a step in every run."""
        return any(self._graph.outgoing[i] and self._starts[i] == self._any_start for i in self._graph.roots)

    @cached_property
    def _meetings(self) -> dict[int, Edge]:
        """By trigger: an edge from a step that only it reaches, to one that another reaches too."""
        graph, starts = self._graph, self._starts
        by_start = {
            starts[edge.source]: edge
            for edges in graph.incoming
            for edge in edges
            if starts[edge.source] != starts[edge.target] and not graph.nodes[edge.source].is_trigger
        }
        return {index: by_start[starts[index]] for index in graph.roots if starts[index] in by_start}

    def _race(self, junction: Node, needed: int) -> Iterator[Problem]:
        incoming = self._graph.incoming[junction.index]
        if not 1 < needed <= len(incoming) or not self._start_bits:
            return
        most = max(
            sum(bool(self._starts[edge.source] & bit) for edge in incoming)
            for bit in set(self._start_bits.values())
        )
        if most < needed:
            message = f"is more than the {most} source(s) that one trigger reaches, so it is always skipped"
            yield Problem(Level.WARNING, "unreachable", message, junction.id, field="config.requiredCount")

    @cached_property
    def _start_bits(self) -> dict[int, int]:
        """By root: a bit for the start that fires it. Manual triggers, and a body's roots, share one."""
        graph = self._graph
        by_hand = {i for i in graph.roots if graph.around or graph.nodes[i].type == "manualTrigger"}
        return {index: 1 if index in by_hand else 2 << index for index in graph.roots}

    @cached_property
    def _any_start(self) -> int:
        return sum(set(self._start_bits.values()))

    @cached_property
    def _starts(self) -> list[int]:
        """For each step: the bits of the starts that can reach it."""
        starts = [0] * len(self._graph.nodes)
        for index, bit in self._start_bits.items():
            starts[index] = bit if firing.runs_only_when_fired(self._graph.nodes[index]) else self._any_start
        for index in self._graph.sources_first:
            for edge in self._graph.incoming[index]:
                starts[index] |= starts[edge.source]
        return starts

    @cached_property
    def _forks(self) -> _Forks:
        return _Forks(self._graph, self._meanings, self._starts)

    def _name(self, index: int) -> str:
        return f"'{shorten(self._graph.nodes[index].label)}'"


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
