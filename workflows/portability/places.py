"""Names a place in a definition: for people, and so that it can be found again after edits."""

import hashlib
import json
from dataclasses import dataclass

from workflows.definition.leftovers import TEXT_MASK, masks_in
from workflows.definition.picks import Path
from workflows.definition.slots import written
from workflows.definition.values import Json, to_text


@dataclass(frozen=True)
class Place:
    path: str
    node: str = ""
    """Inside a loop's body it follows the loop's id, as in `loop/step`."""
    edge: str = ""
    label: str = ""
    field: str = ""


def place_of(definition: Json, path: Path) -> Place:
    ids, label, kind, rest = [], "", "", path
    graph = definition
    while (
        rest[:1] in (("nodes",), ("edges",)) and len(rest) > 2 and isinstance(graph[rest[0]][rest[1]], dict)
    ):
        kind, item, rest = str(rest[0]), graph[rest[0]][rest[1]], rest[2:]
        ids.append(to_text(item.get("id")))
        label = to_text(item["data"].get("label")) if isinstance(item.get("data"), dict) else ""
        if rest[:3] != ("data", "config", "inline") or len(rest) < 6:
            break
        graph, rest = item["data"]["config"]["inline"], rest[3:]
    own_id = "/".join(ids)
    field = written(rest[1:] if rest[:2] == ("data", "config") else rest)
    node, edge = (own_id, "") if kind == "nodes" else ("", own_id)
    return Place(written(path), node, edge, label or own_id, field)


def fingerprint(definition: Json, path: Path) -> str:
    """The same for a place when nodes, members or tools are added, removed or put in another order."""
    steps, value = [], definition
    for part in path:
        value = value[part]
        if isinstance(part, str):
            steps.append(part)
        elif isinstance(value, dict):
            steps.append(to_text(value.get("id") or [value.get("name"), value.get("mcpToolName")]))
    return hashlib.sha256(json.dumps(steps).encode()).hexdigest()[:16]


def listed_masks(definition: Json) -> list[dict[str, Json]]:
    """Each masked field. `lines` are those with a marker; without them, the whole value is masked."""
    listed = []
    for path, text in masks_in(definition):
        place = place_of(definition, path)
        lines = [number for number, line in enumerate(text.split("\n"), start=1) if TEXT_MASK in line]
        entry = {"path": place.path, "node": place.node, "edge": place.edge, "field": place.field}
        listed.append({key: value for key, value in {**entry, "lines": lines}.items() if value})
    return listed
