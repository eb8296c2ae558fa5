"""What a workflow's author tells the person who starts it."""

from typing import Literal

from nodepilot.core.fields import storable
from workflows.definition.graph import Graph
from workflows.definition.values import to_text


def trigger_text(graph: Graph, key: Literal["title", "description"]) -> str:
    """Of the first enabled manual trigger that has one."""
    manual = (node for index in graph.roots if (node := graph.nodes[index]).type == "manualTrigger")
    return storable(next(filter(None, (to_text(node.config.get(key)) for node in manual)), ""))
