"""The things here that a definition can name by id, as far as one user may see and use them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from workflows.definition.leftovers import PLACEHOLDER
from workflows.definition.values import Json
from workflows.models import Credential, Machine
from workflows.models.mcp_server import McpServer
from workflows.models.skill import Skill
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
        described = {
            "name": self.name,
            "identity": self.identity,
            "version": self.version,
            "sha256": self.sha256,
        }
        return {"kind": self.kind, "sourceId": self.id} | {
            key: text for key, text in described.items() if text
        }


def machine_identity(hostname: str, port: object, use_tls: bool) -> str:
    return f"{hostname}:{port}:{'https' if use_tls else 'http'}"


def credential_identity(domain: str, username: str) -> str:
    return f"{domain}\\{username}"


class Inventory:
    """Each kind is read in one query when first needed."""

    def __init__(self, rights: Rights) -> None:
        self._rights = rights
        self._shelves: dict[str, Shelf] = {}

    def __getitem__(self, kind: str) -> "Shelf":
        if kind not in self._shelves:
            self._shelves[kind] = Shelf(self._read(kind))
        return self._shelves[kind]

    def _read(self, kind: str) -> Iterable[tuple[Resource, bool]]:
        """Each visible thing, and whether an import may bind to it."""
        rights = self._rights
        if kind == "machine":
            for machine in rights.visible(Machine):
                identity = machine_identity(machine.hostname, machine.port, machine.use_tls)
                yield Resource(kind, str(machine.pk), machine.name, identity), rights.may_use(machine)
        elif kind == "credential":
            for account in rights.visible(Credential):
                identity = credential_identity(account.domain, account.username)
                yield Resource(kind, str(account.pk), account.name, identity), rights.may_use(account)
        elif kind == "skill" and rights.has("view_skill"):
            for skill in Skill.objects.only("name", "version", "sha256", "is_enabled"):
                yield (
                    Resource(kind, str(skill.pk), skill.name, "", skill.version, skill.sha256),
                    skill.is_enabled,
                )
        elif kind == "mcpServer" and rights.has("view_mcpserver"):
            for server in McpServer.objects.all():
                yield Resource(kind, str(server.pk), server.name, server.transport), server.is_enabled
        elif kind == "workflow":
            for pk, name in rights.workflows().values_list("pk", "name"):
                yield Resource(kind, str(pk), name), True


class Shelf:
    """The things of one kind."""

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
    # A transport says next to nothing about which MCP server is meant.
    identity = "" if resource.kind == "mcpServer" else resource.identity
    host_or_user = identity.rsplit(":", 2)[0] if resource.kind == "machine" else identity.rpartition("\\")[2]
    traits = (resource.id, resource.name, host_or_user, resource.sha256)
    return list(dict.fromkeys(trait.casefold() for trait in traits if trait))
