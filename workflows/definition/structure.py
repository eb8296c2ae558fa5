"""Reads `{nodes, edges}` into a graph, and refuses a broken structure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from workflows.definition.catalog import NodeType, catalog
from workflows.definition.graph import Edge, Graph, Node
from workflows.definition.problems import BrokenDefinition, Level, Problem, shorten
from workflows.definition.values import Json, to_text

MOST_NODES = 2000
_DECORATIONS = ("stickyNote", "group", "note")
_KIND_NAMES = {str: "text", bool: "true or false", dict: "an object"}

T = TypeVar("T", str, bool, dict[str, Json])


@dataclass(frozen=True)
class _Item:
    """A node or an edge as written."""

    kind: str
    id: str
    raw: Mapping[str, Json]

    def broken(self, field: str | None, message: str, code: str = "invalid-structure") -> BrokenDefinition:
        return BrokenDefinition(Problem(Level.BROKEN, code, message, field=field, **{self.kind: self.id}))

    def get(self, path: str, default: T) -> T:
        """The value at a dotted path. It must be of the default's type."""
        parent, _, key = path.rpartition(".")
        value = (self.get(parent, {}) if parent else self.raw).get(key)
        if value is None:
            return default
        if not isinstance(value, type(default)):
            raise self.broken(path, f"must be {_KIND_NAMES[type(default)]}")
        return value


def read_graph(definition: Json, types: Mapping[str, NodeType] = catalog) -> Graph:
    """Notes and groups are left out, since they are not steps."""
    graph = _read(definition, types, None)
    if (count := sum(len(each.nodes) for each in graph.with_bodies())) > MOST_NODES:
        raise _broken("nodes", f"has {count:,} entries with its loop bodies; the limit is {MOST_NODES:,}")
    return graph


def in_body(problem: Problem, loop: Node, key: str) -> Problem:
    """A problem of a loop's body, as one of the loop's config."""
    kind, own_id = ("node", problem.node) if problem.node else ("edge", problem.edge)
    place, field, message = f"config.{key}", problem.field, problem.message
    if own_id:
        entries = loop.config[key][f"{kind}s"]
        position = next(at for at, entry in enumerate(entries) if entry.get("id") == own_id)
        place += f".{kind}s[{position}]"
        message = f"{message} (in {kind} '{shorten(own_id)}')"
        if field and field.startswith(("config", "condition")):
            field = f"data.{field}"
    return Problem(
        problem.level, problem.code, message, loop.id, field=f"{place}.{field}" if field else place
    )


def _read(definition: Json, types: Mapping[str, NodeType], around: tuple[Graph, Node] | None) -> Graph:
    if not isinstance(definition, dict):
        raise _broken(None, "A definition must be an object with 'nodes' and 'edges'.")
    if "nodes" not in definition:
        raise _broken("nodes", "is required")
    nodes: list[Node] = []
    indexes: dict[str, int | None] = {}
    for item in _items(definition, "node"):
        if len(indexes) == MOST_NODES:
            raise _broken("nodes", f"has {len(definition['nodes']):,} entries; the limit is {MOST_NODES:,}")
        node = _read_node(item, len(nodes), types)
        indexes[item.id] = node.index if node else None
        if node:
            nodes.append(node)
    graph = Graph(nodes, list(_read_edges(definition, indexes)), around)
    for loop in nodes:
        key = types[loop.type].body_key if loop.type in types else None
        # Anything but an object is the config model's to refuse.
        if key and isinstance(loop.config.get(key), dict) and not loop.disabled:
            try:
                graph.bodies[loop.index] = _read(loop.config[key], types, (graph, loop))
            except BrokenDefinition as error:
                raise BrokenDefinition(in_body(error.problem, loop, key)) from None
    return graph


def _items(definition: Mapping[str, Json], kind: str) -> Iterator[_Item]:
    key = f"{kind}s"
    entries = definition.get(key)
    if not isinstance(entries, list | None):
        raise _broken(key, "must be an array")
    first_use: dict[str, int] = {}
    for position, raw in enumerate(entries or ()):
        if not isinstance(raw, dict):
            raise _broken(f"{key}[{position}]", "must be an object")
        if not isinstance(raw.get("id"), str) or not raw["id"].strip():
            raise _broken(f"{key}[{position}].id", "must be text that is not empty")
        item = _Item(kind, raw["id"], raw)
        first = first_use.setdefault(item.id, position)
        if first != position:
            message = f"duplicate id, used by both {key}[{first}] and {key}[{position}]"
            raise item.broken(None, message, f"duplicate-{kind}-id")
        yield item


def _read_node(item: _Item, index: int, types: Mapping[str, NodeType]) -> Node | None:
    if item.raw.get("data") is None:
        raise item.broken("data", "is required")
    shape = item.get("type", "")
    type_name = item.get("data.activityType", "") or shape
    if shape in _DECORATIONS or type_name in _DECORATIONS:
        return None
    join = item.get("data.join", "").lower()
    if join not in ("", "all", "any"):
        raise item.broken("data.join", "must be 'any' or 'all'")
    known = types.get(type_name)
    return Node(
        index=index,
        id=item.id,
        type=type_name,
        label=item.get("data.label", "") or item.id,
        alias=item.get("data.outputVariable", "").strip(),
        config=item.get("data.config", {}),
        target=item.get("data.targetMachineId", "").strip(),
        credential_id=item.get("data.credentialId", "").strip(),
        disabled=item.get("data.disabled", False),
        join=join,
        is_trigger=known.category == "trigger" if known else type_name.endswith("Trigger"),
        pauses=item.get("data", {}).get("breakpoint") is True,
        pause_condition=to_text(item.get("data", {}).get("breakpointCondition")).strip(),
    )


def _read_edges(definition: Mapping[str, Json], indexes: Mapping[str, int | None]) -> Iterator[Edge]:
    connections: dict[tuple[str, str], str] = {}
    for item in _items(definition, "edge"):
        ends = item.get("source", ""), item.get("target", "")
        for field, node_id in zip(("source", "target"), ends, strict=True):
            if node_id not in indexes:
                message = f"there is no node '{shorten(node_id)}'" if node_id else "is required"
                raise item.broken(field, message, "dangling-edge")
        twin = connections.setdefault(ends, item.id)
        if twin != item.id:
            raise item.broken(None, f"joins the same nodes as edge '{shorten(twin)}'", "duplicate-edge")
        data = item.get("data", {})
        source, target = indexes[ends[0]], indexes[ends[1]]
        if source is not None and target is not None:
            disabled = item.get("data.disabled", False)
            yield Edge(
                item.id, source, target, disabled, data.get("condition"), data.get("conditionExpression")
            )


def _broken(field: str | None, message: str) -> BrokenDefinition:
    return BrokenDefinition(Problem(Level.BROKEN, "invalid-structure", message, field=field))
