"""What an export or import left in a definition for a person to put right. It blocks publishing."""

from collections.abc import Iterator

from workflows.definition.graph import Edge, Node
from workflows.definition.problems import Level, Problem

EXPORT_MASK = "***"
MASKED = "was masked by the export; enter its real value"


def in_node(node: Node) -> Iterator[Problem]:
    """Also asked about disabled nodes. Other complaints about the same field are dropped."""
    for key, value in () if node.disabled else node.config.items():
        if value == EXPORT_MASK:
            yield Problem(Level.ERROR, "masked-value", MASKED, node.id, field=f"config.{key}")


def in_edge(edge: Edge) -> Iterator[Problem]:
    yield from ()


def is_masked(operand: object) -> bool:
    return operand == EXPORT_MASK
