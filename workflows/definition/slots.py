"""The places in a definition that name a stored thing, or that hold a secret.

These functions read definitions as written, which may be invalid or hold node types that we lack.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, get_args, get_origin
from uuid import UUID

from pydantic import BaseModel

from workflows.definition.catalog import catalog
from workflows.definition.hints import Pick, Widget
from workflows.definition.values import Json

Path = tuple[str | int, ...]
_Pattern = tuple[str, ...]

BY_ID = ("machine", "credential", "skill", "mcpServer", "workflow")
BY_NAME = ("connection", "calendar")
SECRET = "secret"

_EACH = "*"
_TARGET: dict[_Pattern, str] = {("targetMachineId",): "machine", ("credentialId",): "credential"}
_AGENT: dict[_Pattern, str] = {
    **_TARGET,
    ("skillIds",): "skill",
    ("tools", _EACH, "mcpServerId"): "mcpServer",
    ("tools", _EACH, "workflowIds"): "workflow",
}
# The export format fixes these, whichever node types are installed. Hints on a config model add to them.
_FORMAT: dict[str, dict[_Pattern, str]] = {
    "restApi": {("credentialId",): "credential"},
    "sql": {("connectionRef",): "connection"},
    "databaseTrigger": {("connectionRef",): "connection"},
    "aiAgent": {("agent", *pattern): kind for pattern, kind in _AGENT.items()},
    "aiAgentTeam": {("members", _EACH, *pattern): kind for pattern, kind in _AGENT.items()},
}


@dataclass(frozen=True)
class Slot:
    kind: str
    path: Path
    value: Json

    @property
    def guid(self) -> str | None:
        """Only an id needs rebinding. Names, host names and templates mean the same everywhere."""
        return as_guid(self.value) if self.kind in BY_ID else None


def as_guid(value: Json) -> str | None:
    try:
        return str(UUID(value.strip())) if isinstance(value, str) else None
    except ValueError:
        return None


def slots_in(definition: Json) -> Iterator[Slot]:
    """Nested loop bodies included. Paths start at the definition."""
    for path, type_name, data in nodes_in(definition):
        yield from slots_of(type_name, data, path)


def nodes_in(definition: Json, at: Path = ()) -> Iterator[tuple[Path, str, Mapping[str, Json]]]:
    """The path, type and content of each node's `data`, at any depth."""
    for path, node in _matches(definition, ("nodes", _EACH), at):
        if isinstance(node, dict) and isinstance(data := node.get("data"), dict):
            type_name = str(data.get("activityType") or node.get("type"))
            yield (*path, "data"), type_name, data
            for inner, body in _matches(data, ("config", "inline"), (*path, "data")):
                yield from nodes_in(body, inner) if type_name == "forEach" else ()


def slots_of(type_name: str, data: Mapping[str, Json], at: Path = ()) -> Iterator[Slot]:
    """Of one node, without those of its loop body."""
    for pattern, kind in _patterns(type_name if type_name in catalog or type_name in _FORMAT else "").items():
        for path, value in _matches(data, pattern, at):
            if isinstance(value, list) and kind != SECRET:
                yield from (Slot(kind, (*path, index), item) for index, item in enumerate(value))
            else:
                yield Slot(kind, path, value)
    for path, lookup in _matches(data, ("config", "once", "lookup"), at):
        if isinstance(lookup, dict):
            yield from slots_of(str(lookup.get("activityType") or lookup.get("type")), lookup, path)


def value_at(root: Json, path: Path) -> Json:
    for part in path:
        root = root[part]
    return root


def written(path: Path) -> str:
    """As in `nodes[2].data.targetMachineId`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


def _matches(value: Json, pattern: _Pattern, at: Path) -> Iterator[tuple[Path, Json]]:
    if not pattern:
        yield at, value
    elif pattern[0] == _EACH and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _matches(item, pattern[1:], (*at, key))
    elif isinstance(value, dict) and pattern[0] in value:
        yield from _matches(value[pattern[0]], pattern[1:], (*at, pattern[0]))


@cache
def _patterns(type_name: str) -> Mapping[_Pattern, str]:
    in_config = dict(_FORMAT.get(type_name, {}))
    if node_type := catalog.get(type_name):
        if node_type.workflow_key:
            in_config[node_type.workflow_key,] = "workflow"
        for pattern, kind in _hinted(node_type.Config, (), ()):
            # A lookup is read as a node of its own, and a hint on a list's items counts for the list.
            if pattern[:2] != ("once", "lookup"):
                in_config[pattern[:-1] if pattern[-1] == _EACH and kind != SECRET else pattern] = kind
    return _TARGET | {("config", *pattern): kind for pattern, kind in in_config.items()}


def _hinted(annotation: Any, at: _Pattern, within: tuple[type, ...]) -> Iterator[tuple[_Pattern, str]]:
    origin = get_origin(annotation)
    if isinstance(annotation, Pick) and annotation.kind in BY_ID + BY_NAME:
        yield at, annotation.kind
    elif isinstance(annotation, Widget) and annotation.name == SECRET:
        yield at, SECRET
    elif origin is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, info in annotation.model_fields.items() if annotation not in within else ():
            for part in (info.annotation, *info.metadata):
                yield from _hinted(part, (*at, info.alias or name), (*within, annotation))
    else:
        is_container = origin is not Annotated and isinstance(origin, type) and hasattr(origin, "__iter__")
        for argument in get_args(annotation):
            yield from _hinted(argument, (*at, _EACH) if is_container else at, within)
