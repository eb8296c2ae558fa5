"""Every place where a definition names something stored, whether or not that exists."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from workflows.definition import conditions
from workflows.definition.catalog import Manner, Need, catalog
from workflows.definition.graph import Edge, Graph, Node
from workflows.definition.references import read_by_condition, templates_of
from workflows.definition.slots import slots_of, written
from workflows.definition.templates import has_template
from workflows.definition.values import to_text

VARIABLE = "variable"


@dataclass(frozen=True)
class Named:
    kind: str
    written: str
    manner: Manner
    node: str
    """A step in a loop's body is `loop/step`. An edge's condition counts for the step that it leads to."""
    label: str
    field: str
    is_active: bool
    """False in and below what is disabled."""


_Found = tuple[str, str, Manner, str]
"""The kind, the text, the manner and the field."""


def named_in(graph: Graph, loops: str = "", *, is_active: bool = True) -> Iterator[Named]:
    def at(node: Node, found: Iterator[_Found], is_on: bool) -> Iterator[Named]:
        for kind, text, manner, field in dict.fromkeys(found):
            yield Named(kind, text, manner, loops + node.id, node.label or node.id, field, is_on)

    for node in graph.nodes:
        is_on = is_active and not node.disabled
        yield from at(node, _in_node(node, graph), is_on)
        if body := graph.bodies.get(node.index):
            yield from named_in(body, f"{loops}{node.id}/", is_active=is_on)
    followed = {edge for edges in graph.incoming for edge in edges}
    for edge in graph.edges:
        yield from at(graph.nodes[edge.target], _in_edge(edge, graph), is_active and edge in followed)


def _in_node(node: Node, graph: Graph) -> Iterator[_Found]:
    if node_type := catalog.get(node.type):
        yield from _picked(node)
        for field, template in templates_of(node, node_type, graph):
            is_own = not (node.lookup and field.startswith("config.once.lookup.config"))
            if is_own and template.reference and template.reference.source == "globals":
                yield VARIABLE, template.reference.name, Manner.PLAIN, field.removeprefix("data.")
        for field, name, manner in node_type.globals_read(node, graph):
            yield VARIABLE, name, manner, field
    if lookup := node.lookup:
        for kind, text, manner, field in _in_node(lookup, graph):
            yield kind, text, manner, f"config.once.lookup.{field}".rstrip(".")


def _picked(node: Node) -> Iterator[_Found]:
    node_type = catalog[node.type]
    data = {"targetMachineId": node.target, "credentialId": node.credential_id, "config": node.config}
    fields: dict[tuple[str, str], list[str]] = {}
    for slot in slots_of(node.type, data):
        if slot.path[:3] != ("config", "once", "lookup"):
            fields.setdefault((slot.kind, to_text(slot.value).strip()), []).append(written(slot.path))
    target = [Need("target", node.target, node.credential_id)] if node_type.touches_target(node) else []
    for need in (*target, *node_type.needs(node)):
        named = [(need.kind, need.written, Manner.PLAIN)]
        if need.kind == "target":
            manner = Manner.OWN_CREDENTIAL if need.credential_id else Manner.PLAIN
            named = [("machine", need.written, manner), ("credential", need.credential_id, Manner.PLAIN)]
        for kind, text, manner in named if need.written else ():
            for field in fields.get((kind, text), [""]) if text else ():
                yield kind, text, Manner.TEMPLATE if has_template(text) else manner, field


def _in_edge(edge: Edge, graph: Graph) -> Iterator[_Found]:
    with suppress(conditions.InvalidCondition):
        if condition := conditions.edge_condition(edge, graph):
            for _, reference in read_by_condition(condition, graph):
                if reference.source == "globals":
                    yield VARIABLE, reference.name, Manner.PLAIN, f"edge {edge.id}"
