"""The things here that a definition can name by id, as far as one user may see and use them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from workflows.definition.leftovers import PLACEHOLDER
from workflows.definition.values import Json
from workflows.resources.registry import Kind, named_kinds
from workflows.rights import Rights


@dataclass(frozen=True)
class Resource:
    """What identifies a thing on any instance, and the id that it has on one."""

    kind: str
    id: str
    name: str = ""
    identity: str = ""
    version: str = ""
    sha256: str = ""

    @property
    def signature(self) -> tuple[str, ...]:
        return self.name.casefold(), self.identity.casefold(), self.version, self.sha256.casefold()

    @property
    def detail(self) -> str:
        return self.identity or " ".join(filter(None, (self.version, self.sha256[:12])))

    def __str__(self) -> str:
        return f"{self.name} ({self.detail})" if self.detail else self.name or self.id

    def as_dependency(self) -> dict[str, Json]:
        traits = {
            "name": self.name,
            "identity": self.identity,
            "version": self.version,
            "sha256": self.sha256,
        }
        return {"kind": self.kind, "sourceId": self.id} | {key: text for key, text in traits.items() if text}


def described(kind: Kind[Any], guid: str, row: Any) -> Resource:
    return Resource(kind.name, guid, row.name, **kind.identify(row))


class Inventory:
    """Each kind is read in one query when first needed."""

    def __init__(self, rights: Rights) -> None:
        self._rights = rights
        self._by_kind: dict[str, Candidates] = {}

    def __getitem__(self, kind: str) -> "Candidates":
        if kind not in self._by_kind:
            self._by_kind[kind] = Candidates(self._read(kind))
        return self._by_kind[kind]

    def _read(self, kind: str) -> Iterable[tuple[Resource, bool]]:
        """Each visible thing, and whether an import may bind to it."""
        rights = self._rights
        if kind == "workflow":
            workflows = rights.workflows().values_list("pk", "name")
            return ((Resource(kind, str(pk), name), True) for pk, name in workflows)
        declared = named_kinds()[kind]
        rows = rights.visible(declared.model)
        return ((described(declared, str(row.pk), row), rights.may_use(row)) for row in rows)


class Candidates:
    """The resources of one kind that an id in an import may mean."""

    def __init__(self, found: Iterable[tuple[Resource, bool]]) -> None:
        # A client picks the id of an MCP server, and could pick the placeholder.
        listed = sorted(
            (each for each in found if each[0].id != PLACEHOLDER), key=lambda each: each[0].signature
        )
        self.visible = {resource.id: resource for resource, _ in listed}
        self.available = {resource.id: resource for resource, is_available in listed if is_available}

    def matching(self, wanted: Resource) -> list[Resource]:
        """Whether they are available or not."""
        return [
            each
            for each in self._by_trait.get(wanted.name.casefold(), ())
            if each.signature == wanted.signature
        ]

    def resembling(self, wanted: Resource) -> list[Resource]:
        """The available ones that a person might mean, the closest first. None is ever chosen for them."""
        similar = [each for trait in _traits(wanted) for each in self._by_trait.get(trait, ())]
        found = dict.fromkeys([*self.matching(wanted), *similar])
        return [each for each in found if each.id in self.available]

    @cached_property
    def _by_trait(self) -> Mapping[str, list[Resource]]:
        index = defaultdict(list)
        for resource in self.visible.values():
            for trait in _traits(resource):
                index[trait].append(resource)
        return index


def _traits(resource: Resource) -> list[str]:
    kind = named_kinds().get(resource.kind)
    traits = (resource.id, resource.name, kind.likeness(resource.identity) if kind else "", resource.sha256)
    return list(dict.fromkeys(trait.casefold() for trait in traits if trait))
