"""What an edge asks of its source, and how a node waits for the edges that lead into it."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, ValidationError

from workflows.definition.config import NodeConfig
from workflows.definition.graph import Edge, Graph, Node
from workflows.definition.hints import When
from workflows.definition.values import to_text

Meaning = Literal["unwritten", "always", "success", "failed", "custom"]


class JunctionConfig(NodeConfig):
    model_config = ConfigDict(json_schema_extra={"x-templates": False})

    mode: Literal["waitAll", "waitAny", "waitNofM"] = Field(
        default="waitAll",
        description="Wait for every source, the first to succeed, or the first few.",
        json_schema_extra={"x-labels": {"waitNofM": "Wait for N of M"}},
    )
    required_count: Annotated[int, When("mode", "waitNofM")] = Field(
        default=1, description="For waitNofM: how many sources must succeed."
    )


def winners_needed(node: Node) -> int | None:
    """How many sources must succeed for a racing junction to fire. None for every other node."""
    if node.type != "junction":
        return None
    given = {key: node.config.get(key) for key in ("mode", "requiredCount")}
    try:
        config = JunctionConfig.from_written(given)
    except ValidationError:
        return None
    return {"waitAll": None, "waitAny": 1, "waitNofM": max(1, config.required_count)}[config.mode]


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
