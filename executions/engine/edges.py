"""The conditions on a run's edges, as the planner asks for them."""

from workflows.definition import conditions
from workflows.definition.bus import DataBus
from workflows.definition.evaluation import Evaluation, Mask
from workflows.definition.graph import Edge


class UndecidedEdge(Exception):
    """Fails the run."""


class Edges:
    def __init__(self, bus: DataBus, mask: Mask) -> None:
        self._bus, self._mask = bus, mask
        self._closed: dict[Edge, Evaluation] = {}

    def holds(self, edge: Edge) -> bool | None:
        graph = self._bus.graph
        try:
            if (condition := conditions.edge_condition(edge, graph)) is None:
                return True
            evaluation = Evaluation(self._bus, graph.nodes[edge.target], self._mask)
            verdict = evaluation.holds(condition)
        except conditions.InvalidCondition as error:
            ends = f"{graph.nodes[edge.source].id} -> {graph.nodes[edge.target].id}"
            raise UndecidedEdge(f"Edge '{edge.id}' ({ends}) has an invalid condition: {error}") from None
        if not verdict:
            self._closed[edge] = evaluation
        return verdict

    def compared(self, edge: Edge) -> str:
        """For an edge that was found closed."""
        return self._closed[edge].describe()
