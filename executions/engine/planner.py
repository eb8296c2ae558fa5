"""Decides which steps start, are skipped or are cancelled. It does no I/O and reads no clock.

Its answers follow from the graph and the steps' states alone: a planner that is rebuilt from stored
states carries on where the last one stopped. The counters only make settling a step cost as much as
its edges.
"""

from collections import deque
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from executions.states import LIVE, UNDER_WAY, WITH_RESULT, Status
from workflows.definition.graph import Edge, Graph, Node
from workflows.definition.joins import winners_needed
from workflows.definition.problems import shorten

NOT_FIRED = "Another trigger started this run."
_MOST_EDGES_NAMED = 5


class Decision(NamedTuple):
    status: Status
    """Running (start it), Skipped or Cancelled."""
    reason: str = ""


Decisions = dict[int, Decision]


class Planner:
    def __init__(
        self,
        graph: Graph,
        holds: Callable[[Edge], bool | None],
        known: Mapping[int, Status] | None = None,
        compared: Callable[[Edge], str] = lambda edge: "",
    ) -> None:
        """`holds` evaluates an edge's condition; None means unknown. Its errors pass through.

        `compared` gives the values for which it did not hold.
        """
        self._graph = graph
        self._holds, self._compared = holds, compared
        self._lost: dict[int, tuple[Edge, bool | None]] = {}
        """By racing junction: the first edge whose source succeeded in vain."""
        self._status = [(known or {}).get(node.index, Status.PENDING) for node in graph.nodes]
        self._unsettled_sources = [len(edges) for edges in graph.incoming]
        self._winners_needed = [winners_needed(node) for node in graph.nodes]
        self._winners = [0] * len(graph.nodes)
        self._to_spread = deque(index for index, status in enumerate(self._status) if status not in LIVE)
        self._decisions: Decisions = {}

    def begin(self, idle: Collection[int] = ()) -> Decisions:
        """Call once, for a new run and for a restored one. `idle` are the triggers to skip."""
        cut_off = {edge.target: edge for edge in self._graph.edges}
        roots = set(self._graph.roots)
        for node in self._graph.nodes:
            if self._status[node.index] is not Status.PENDING:
                continue
            if node.disabled:
                self._skip(node.index, "The step is disabled.")
            elif node.index in idle:
                self._skip(node.index, NOT_FIRED)
            elif node.index in roots:
                self._decide(node.index, Decision(Status.RUNNING))
            elif node.index in self._graph.on_cycle:
                self._skip(node.index, "The step is on a cycle, so it can never run.")
            elif not self._graph.incoming[node.index]:
                self._skip(node.index, self._why_cut_off(cut_off.get(node.index)))
            elif (needed := self._winners_needed[node.index]) is not None:
                self._consider_race(node, needed)
        return self._spread()

    def settle(self, index: int, status: Status) -> Decisions:
        """Take note that a step which was under way has ended."""
        self._status[index] = status
        self._to_spread.append(index)
        return self._spread()

    def _spread(self) -> Decisions:
        while self._to_spread:
            for edge in self._graph.outgoing[self._to_spread.popleft()]:
                self._arrive(edge)
        decisions, self._decisions = self._decisions, {}
        return decisions

    def _arrive(self, edge: Edge) -> None:
        self._unsettled_sources[edge.target] -= 1
        if self._status[edge.target] is not Status.PENDING:
            return
        node = self._graph.nodes[edge.target]
        if (needed := self._winners_needed[node.index]) is not None:
            if self._status[edge.source] is Status.SUCCEEDED:
                if verdict := self._holds(edge):
                    self._winners[node.index] += 1
                else:
                    self._lost.setdefault(node.index, (edge, verdict))
            self._consider_race(node, needed)
        elif not self._unsettled_sources[node.index]:
            self._join(node)

    def _join(self, node: Node) -> None:
        incoming = self._graph.incoming[node.index]
        # Conditions are read only now, so that one may look at any of the node's sources.
        verdicts = {edge: self._opens(edge) for edge in incoming if self._status[edge.source] in WITH_RESULT}
        closed = [edge for edge, verdict in verdicts.items() if not verdict]
        if not verdicts:
            self._skip(node.index, self._why_no_source(incoming))
        elif not closed or (node.join == "any" and len(closed) < len(verdicts)):
            self._decide(node.index, Decision(Status.RUNNING))
        else:
            named = closed[:_MOST_EDGES_NAMED]
            self._skip(node.index, " ".join(self._why_closed(edge, verdicts[edge]) for edge in named))

    def _opens(self, edge: Edge) -> bool | None:
        return not self._is_from_failed_trigger(edge) and self._holds(edge)

    def _is_from_failed_trigger(self, edge: Edge) -> bool:
        return self._status[edge.source] is Status.FAILED and self._graph.nodes[edge.source].is_trigger

    def _why_closed(self, edge: Edge, verdict: bool | None) -> str:
        source = self._name(edge.source)
        if self._is_from_failed_trigger(edge):
            return f"The trigger {source} failed, so it starts nothing."
        why = "read a value that this run lacks" if verdict is None else "did not hold"
        values = self._compared(edge)
        return f"The condition on the edge from {source} {why}{values and ': '}{values}."

    def _consider_race(self, junction: Node, needed: int) -> None:
        winners = self._winners[junction.index]
        if winners >= needed:
            self._decide(junction.index, Decision(Status.RUNNING))
            reason = f"The junction {self._name(junction.index)} went on without it."
            for edge in self._graph.incoming[junction.index]:
                status = self._status[edge.source]
                # One that was only just chosen to start has not begun.
                if status is Status.PENDING or (status in UNDER_WAY and edge.source in self._decisions):
                    self._skip(edge.source, reason)
                elif status in UNDER_WAY:
                    self._decide(edge.source, Decision(Status.CANCELLED, reason))
        elif winners + self._unsettled_sources[junction.index] < needed:
            reason = f"Fewer than {needed} of its sources could succeed with an open edge."
            lost = self._lost.get(junction.index)
            self._skip(junction.index, f"{reason} {self._why_closed(*lost)}" if lost else reason)

    def _why_no_source(self, incoming: list[Edge]) -> str:
        if len(incoming) > 1:
            return "None of its sources has a result."
        source = incoming[0].source
        fate = "was cancelled" if self._status[source] is Status.CANCELLED else "did not run"
        return f"Its source {self._name(source)} {fate}."

    def _why_cut_off(self, dropped: Edge | None) -> str:
        if dropped is None:
            return "No edge leads to this step, and only triggers start a run."
        if dropped.disabled:
            return f"The edge from {self._name(dropped.source)} is disabled."
        return f"Its source {self._name(dropped.source)} is disabled."

    def _skip(self, index: int, reason: str) -> None:
        self._decide(index, Decision(Status.SKIPPED, reason))

    def _decide(self, index: int, decision: Decision) -> None:
        self._status[index] = decision.status
        self._decisions[index] = decision
        if decision.status is not Status.RUNNING:
            self._to_spread.append(index)

    def _name(self, index: int) -> str:
        return f"'{shorten(self._graph.nodes[index].label)}'"
