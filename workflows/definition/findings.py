"""What an import could not carry over. It is kept in the definition, so it travels with copies and exports.

A node has its findings in `config._import`, and an edge in `conditionExpression._import`.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from workflows.definition.catalog import catalog
from workflows.definition.picks import value_at
from workflows.definition.slots import nodes_in
from workflows.definition.values import Json, compact, to_text

KEY = "_import"
PLACEHOLDER_PREFIX = "scorch:"
NOT_IMPORTED = "‹not imported: "
"""Begins the text that stands for a value or a filter without a counterpart."""
OPEN_FINDING = "import-finding"
NEEDS_GLOBAL = "global-needs-value"
"""Only the database can say whether this one is fixed. Its problem's field is `globals.NAME`."""


@dataclass(frozen=True)
class Finding:
    raw: dict[str, Json]
    """As it lies in the definition."""
    node: str = ""
    edge: str = ""
    label: str = ""

    @property
    def key(self) -> str:
        identity = compact([self.node, self.edge, self.code, self.message])
        return hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:12]

    @property
    def code(self) -> str:
        return to_text(self.raw.get("code"))

    @property
    def message(self) -> str:
        return to_text(self.raw.get("message"))

    @property
    def subject(self) -> str:
        """The missing activity type, or the global's name."""
        return to_text(self.raw.get("subject"))

    @property
    def accepted(self) -> str:
        """By whom, if at all."""
        return to_text(self.raw.get("accepted"))


def of_node(node_id: str, type_name: str, data: Mapping[str, Json]) -> Iterator[Finding]:
    """Those that no edit has fixed, accepted or not."""
    config = data.get("config")
    for raw in _listed(config):
        match raw.get("code"):
            case "placeholder":
                is_fixed = not type_name.startswith(PLACEHOLDER_PREFIX)
            case "unmatched-data":
                is_fixed = not (data.get("disabled") or _has_gap(config))
            case "run-as":
                is_fixed = bool(data.get("credentialId"))
            case _:
                is_fixed = False
        if not is_fixed:
            yield Finding(raw, node=node_id, label=to_text(data.get("label")) or node_id)


def of_edge(edge_id: str, expression: Json, *, disabled: bool) -> Iterator[Finding]:
    for raw in _listed(expression):
        if disabled or _has_gap(expression):
            yield Finding(raw, edge=edge_id, label=to_text(raw.get("subject")))


def findings_in(definition: Json) -> Iterator[Finding]:
    """Of a definition whose structure is sound, with its loop bodies."""
    graphs = [definition]
    for path, type_name, data in nodes_in(definition):
        yield from of_node(to_text(value_at(definition, path[:-1]).get("id")), type_name, data)
        if (body_key := catalog.body_key(type_name)) and not data.get("disabled"):
            graphs.append((data.get("config") or {}).get(body_key))
    for graph in graphs:
        for edge in (graph.get("edges") or ()) if isinstance(graph, dict) else ():
            if isinstance(edge, dict) and isinstance(own := edge.get("data"), dict):
                expression, disabled = own.get("conditionExpression"), bool(own.get("disabled"))
                yield from of_edge(to_text(edge.get("id")), expression, disabled=disabled)


def _listed(holder: Json) -> list[dict[str, Json]]:
    kept = holder.get(KEY) if isinstance(holder, Mapping) else None
    listed = kept.get("findings") if isinstance(kept, dict) else None
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _has_gap(holder: Json) -> bool:
    return NOT_IMPORTED in compact({key: value for key, value in holder.items() if key != KEY})
