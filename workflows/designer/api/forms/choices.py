"""The route /api/choices/{kind}: what a picker in the designer offers."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple
from zoneinfo import available_timezones

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.errors import NotFound
from workflows.api.access import folder_path, rights_of
from workflows.definition.catalog import NodeType, catalog
from workflows.definition.problems import shorten
from workflows.models import Credential, Machine
from workflows.models.calendar import Calendar
from workflows.models.connection import Connection
from workflows.models.mcp_server import McpServer
from workflows.models.skill import Skill
from workflows.rights import Level, Rights, U


class Offer(NamedTuple):
    value: str
    name: str
    detail: str = ""


class OfferSerializer(serializers.Serializer[Offer]):
    value = serializers.CharField(help_text="What a config holds: an id or a name.")
    name = serializers.CharField()
    detail = serializers.CharField(help_text="Tells namesakes apart.")


def _usable(rights: Rights, model: type[U]) -> Iterator[U]:
    return (each for each in rights.visible(model) if rights.may_use(each))


def _machines(rights: Rights) -> Iterable[Offer]:
    return (Offer(str(each.pk), each.name, each.hostname) for each in _usable(rights, Machine))


def _credentials(rights: Rights) -> Iterable[Offer]:
    return (Offer(str(each.pk), each.name, each.account) for each in _usable(rights, Credential))


def _connections(rights: Rights) -> Iterable[Offer]:
    return (Offer(each.name, each.name, each.get_provider_display()) for each in _usable(rights, Connection))


def _workflows(rights: Rights) -> Iterable[Offer]:
    rows = rights.workflows(Level.RUN).order_by("name").values_list("pk", "name", "folder_id", "is_enabled")
    for pk, name, folder_id, is_enabled in rows:
        yield Offer(str(pk), name, folder_path(rights, folder_id) + ("" if is_enabled else " (disabled)"))


def _calendars(rights: Rights) -> Iterable[Offer]:
    calendars = Calendar.objects.all() if rights.has("view_calendar") else ()
    return (Offer(each.name, each.name, each.description) for each in calendars)


def _skills(rights: Rights) -> Iterable[Offer]:
    skills = Skill.objects.filter(is_enabled=True) if rights.has("view_skill") else ()
    return (Offer(str(each.pk), str(each), shorten(each.description)) for each in skills)


def _mcp_servers(rights: Rights) -> Iterable[Offer]:
    servers = McpServer.objects.filter(is_enabled=True) if rights.has("view_mcpserver") else ()
    return (Offer(str(each.pk), each.name, each.transport) for each in servers)


@cache
def _time_zones() -> list[Offer]:
    return [Offer(name, name) for name in sorted(available_timezones() - {"localtime", "Factory"})]


def _lookup_types(rights: Rights) -> Iterable[Offer]:
    """The actions of which at least some configs only read."""
    for name, node_type in sorted(catalog.items()):
        if node_type.category == "action" and type(node_type).reads_only is not NodeType.reads_only:
            yield Offer(name, name)


_KINDS: dict[str, Callable[[Rights], Iterable[Offer]]] = {
    "machine": _machines,
    "credential": _credentials,
    "workflow": _workflows,
    "connection": _connections,
    "calendar": _calendars,
    "skill": _skills,
    "mcpServer": _mcp_servers,
    "timeZone": lambda rights: _time_zones(),
    "lookupType": _lookup_types,
}


class Choices(APIView):
    @extend_schema(
        summary="List what you may name in a node's config",
        description=f"The kinds are {', '.join(_KINDS)}.",
        responses=OfferSerializer(many=True),
    )
    def get(self, request: Request, kind: str) -> Response:
        if kind not in _KINDS:
            raise NotFound(f"There is no kind '{shorten(kind)}'. Use one of {', '.join(_KINDS)}.")
        return Response([offer._asdict() for offer in _KINDS[kind](rights_of(request))])
