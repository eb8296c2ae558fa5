"""The route /api/choices/{kind}: what a picker in the designer offers."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, NamedTuple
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
from workflows.resources.registry import Kind, named_kinds
from workflows.rights import Level, Rights


class Offer(NamedTuple):
    value: str
    name: str
    detail: str = ""


class OfferSerializer(serializers.Serializer[Offer]):
    value = serializers.CharField(help_text="What a config holds: an id or a name.")
    name = serializers.CharField()
    detail = serializers.CharField(help_text="Tells namesakes apart.")


def _resources(kind: Kind[Any], rights: Rights) -> Iterable[Offer]:
    for row in filter(rights.may_use, rights.visible(kind.model)):
        yield Offer(row.name if kind.by_name else str(row.pk), str(row), kind.detail(row))


def _workflows(rights: Rights) -> Iterable[Offer]:
    rows = rights.workflows(Level.RUN).order_by("name").values_list("pk", "name", "folder_id", "is_enabled")
    for pk, name, folder_id, is_enabled in rows:
        yield Offer(str(pk), name, folder_path(rights, folder_id) + ("" if is_enabled else " (disabled)"))


@cache
def _time_zones() -> list[Offer]:
    return [Offer(name, name) for name in sorted(available_timezones() - {"localtime", "Factory"})]


def _lookup_types(rights: Rights) -> Iterable[Offer]:
    """The actions of which at least some configs only read."""
    for name, node_type in sorted(catalog.items()):
        if node_type.category == "action" and type(node_type).reads_only is not NodeType.reads_only:
            yield Offer(name, name)


_KINDS: dict[str, Callable[[Rights], Iterable[Offer]]] = {
    **{name: partial(_resources, kind) for name, kind in named_kinds().items()},
    "workflow": _workflows,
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
