"""The places in a definition that name a stored thing, or that hold a secret.

These functions read definitions as written, which may be invalid or hold node types that we lack.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from uuid import UUID

from workflows.definition.catalog import catalog
from workflows.definition.picks import EACH, KINDS_BY_ID, HintedField, IdKind, Path, hinted_fields, matches
from workflows.definition.values import Json

_TARGET = (HintedField(("targetMachineId",), "machine"), HintedField(("credentialId",), "credential"))


@dataclass(frozen=True)
class Slot:
    kind: str
    path: Path
    value: Json

    @property
    def guid(self) -> str | None:
        """Only an id needs rebinding. Names, host names and templates mean the same everywhere."""
        return as_guid(self.value) if self.kind in KINDS_BY_ID else None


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
    for path, node in matches(definition, ("nodes", EACH), at):
        if isinstance(node, dict) and isinstance(data := node.get("data"), dict):
            type_name = str(data.get("activityType") or node.get("type"))
            yield (*path, "data"), type_name, data
            if body_key := catalog.body_key(type_name):
                for inner, body in matches(data, ("config", body_key), (*path, "data")):
                    yield from nodes_in(body, inner)


def slots_of(type_name: str, data: Mapping[str, Json], at: Path = ()) -> Iterator[Slot]:
    """Of one node, without those of its loop body."""
    for field in _fields_of(type_name) if type_name in catalog else _TARGET:
        yield from (Slot(field.kind, path, value) for path, value in field.values_in(data, at))
    for path, lookup in matches(data, ("config", "once", "lookup"), at):
        if isinstance(lookup, dict):
            yield from slots_of(str(lookup.get("activityType") or lookup.get("type")), lookup, path)


def written(path: Path) -> str:
    """As in `nodes[2].data.targetMachineId`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")


@cache
def _fields_of(type_name: str) -> list[HintedField]:
    in_config = list(hinted_fields(catalog[type_name].Config))
    if type_name == "aiAgent":
        # The export format has them, though a single agent takes its target from its node.
        in_config += [replace(field, pattern=("agent", *field.pattern)) for field in _TARGET]
    # Imports number their dependencies in this order.
    in_config.sort(key=lambda field: KINDS_BY_ID.get(field.kind, IdKind(0, "")).position)
    return [
        *_TARGET,
        *(replace(field, pattern=("config", *field.pattern)) for field in dict.fromkeys(in_config)),
    ]
