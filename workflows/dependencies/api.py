"""The routes below /api/dependencies."""

import base64
import json
import uuid
from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.db.models import Model, QuerySet
from django.urls import path
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.fields import Choice, Guid, SearchText, Text
from nodepilot.core.api.inputs import Input, invalid
from nodepilot.core.api.views import describe, one_of
from nodepilot.core.errors import NotFound
from workflows.api.access import may_read_configs, rights_of
from workflows.definition.catalog import Manner
from workflows.definition.problems import shorten
from workflows.dependencies.guard import as_json, place_as_json
from workflows.dependencies.index import WORKFLOW
from workflows.dependencies.meanings import resource_kinds
from workflows.dependencies.relations import Relations
from workflows.models import Workflow
from workflows.rights import Rights

_KINDS = (WORKFLOW, *resource_kinds())


class ForceQuery(Input):
    force = serializers.BooleanField(default=False, help_text="Do it although it is in use.")


def is_forced(request: Request) -> bool:
    return bool(ForceQuery.from_query(request)["force"])


class ObjectsQuery(Input):
    q = SearchText(default="", help_text="A part of the name.")
    kind = Choice(_KINDS, default=None)
    state = Choice(["problems", "unused"], default=None)
    sort = Choice(["name", "kind"], default="name")
    cursor = Text(default=None, help_text="The `nextCursor` of the page before.")
    limit = serializers.IntegerField(default=50, min_value=1, max_value=200)


class DirectionQuery(Input):
    direction = Choice(["usedBy", "uses"], default="usedBy")


class EvidenceQuery(DirectionQuery):
    relatedKind = Text()
    relatedId = Guid()


class DependencyObjectSerializer(serializers.Serializer[None]):
    kind = serializers.CharField()
    id = serializers.UUIDField()
    name = serializers.CharField()


class CountedObjectSerializer(DependencyObjectSerializer):
    usedByDirect = serializers.IntegerField()
    usedByIndirect = serializers.IntegerField()
    problems = serializers.IntegerField(help_text="The places in a workflow that name what is not there.")


class DependencyObjectsSerializer(serializers.Serializer[None]):
    items = CountedObjectSerializer(many=True)
    nextCursor = serializers.CharField(allow_null=True)


class PlaceSerializer(serializers.Serializer[None]):
    workflowId = serializers.UUIDField()
    version = serializers.IntegerField()
    isPublished = serializers.BooleanField()
    nodeId = serializers.CharField(help_text="In a loop's body, `loop/step`.")
    nodeLabel = serializers.CharField()
    field = serializers.CharField(allow_null=True)
    isDisabled = serializers.BooleanField()


class UnresolvedSerializer(PlaceSerializer):
    kind = serializers.CharField()
    written = serializers.CharField()
    isTemplate = serializers.BooleanField(help_text="Only a run can tell what it names.")


class RelatedSerializer(DependencyObjectSerializer):
    depth = serializers.IntegerField(help_text="1 for a direct use.")
    via = serializers.UUIDField(allow_null=True, help_text="The item through which an indirect use goes.")
    how = serializers.CharField(allow_null=True, help_text="For a use that is in no workflow.")
    places = PlaceSerializer(many=True)


class DependenciesSerializer(DependencyObjectSerializer):
    direction = serializers.CharField()
    items = RelatedSerializer(many=True)
    hidden = serializers.IntegerField(help_text="How many more there are that you may not see.")
    unresolved = UnresolvedSerializer(many=True, help_text="With `uses`, for those who may edit it.")


class EvidenceSerializer(serializers.Serializer[None]):
    items = RelatedSerializer(many=True, help_text="The way from the object to the related one.")


class Objects(APIView):
    @describe("List workflows and resources with their use", DependencyObjectsSerializer, query=ObjectsQuery)
    def get(self, request: Request) -> Response:
        query = ObjectsQuery.from_query(request)
        page = list(islice(_counted(rights_of(request), query), query["limit"] + 1))
        has_more = len(page) > query["limit"]
        cursor = base64.urlsafe_b64encode(json.dumps(page[-2][0]).encode()).decode() if has_more else None
        return Response({"items": [item for _, item in page[: query["limit"]]], "nextCursor": cursor})


class Dependencies(APIView):
    @describe("List what uses an object, or what it uses", DependenciesSerializer, query=DirectionQuery)
    def get(self, request: Request, kind: str, id: uuid.UUID) -> Response:
        rights, direction = rights_of(request), DirectionQuery.from_query(request)["direction"]
        row, relations = _find(rights, kind, id), Relations(rights)
        found = relations.all_used(row) if direction == "uses" else relations.all_users(row)
        shows_text = direction == "uses" and isinstance(row, Workflow) and may_read_configs(rights, row)
        unresolved = [
            place_as_json(each)
            | {"kind": each.kind, "written": each.written, "isTemplate": each.manner == Manner.TEMPLATE}
            for each in (relations.unresolved(row) if shows_text else ())
        ]
        items = [as_json(each) for each in found if each.is_visible]
        own = {"kind": kind, "id": id, "name": str(row), "direction": direction}
        return Response(own | {"items": items, "hidden": len(found) - len(items), "unresolved": unresolved})


class Evidence(APIView):
    @describe("Show how two objects are related", EvidenceSerializer, query=EvidenceQuery)
    def get(self, request: Request, kind: str, id: uuid.UUID) -> Response:
        rights = rights_of(request)
        row, relations = _find(rights, kind, id), Relations(rights)
        query = EvidenceQuery.from_query(request)
        found = relations.all_used(row) if query["direction"] == "uses" else relations.all_users(row)
        wanted = (query["relatedKind"], query["relatedId"], True)
        step = next((each for each in found if (each.kind, each.row.pk, each.is_visible) == wanted), None)
        way = []
        while step:
            way.append(as_json(step))
            step = step.via
        return Response({"items": way[::-1]})


def _visible(rights: Rights, kind: str) -> QuerySet[Any]:
    if kind == WORKFLOW:
        return rights.workflows()
    model = resource_kinds()[kind].model
    is_open = resource_kinds()[kind].is_grantable or rights.may("view", model)
    return rights.readable(model) if is_open else model._default_manager.none()


def _find(rights: Rights, kind: str, pk: uuid.UUID) -> Model:
    if kind not in _KINDS:
        raise NotFound(f"There is no kind '{shorten(kind)}'. Use one of {', '.join(_KINDS)}.")
    found: Model = one_of(_visible(rights, kind), pk)
    return found


def _counted(rights: Rights, query: dict[str, Any]) -> Iterator[tuple[list[str], dict[str, Any]]]:
    """Each with its place in the order. Use is counted only for as many as are taken."""
    after, relations = _position_in(query["cursor"]), Relations(rights)
    listed = sorted(
        ([kind if query["sort"] == "kind" else "", name.casefold(), str(pk)], kind, pk, name)
        for kind in ([query["kind"]] if query["kind"] else _KINDS)
        for pk, name in _visible(rights, kind).values_list("pk", "name")
        if query["q"].casefold() in name.casefold()
    )
    for position, kind, pk, name in listed:
        if position <= after or (row := _visible(rights, kind).filter(pk=pk).first()) is None:
            continue
        problems = sum(each.manner != Manner.TEMPLATE for each in relations.unresolved(row))
        if query["state"] == "problems" and not problems:
            continue
        users = relations.all_users(row)
        if not (query["state"] == "unused" and users):
            direct = sum(each.depth == 1 for each in users)
            counts = {"usedByDirect": direct, "usedByIndirect": len(users) - direct, "problems": problems}
            yield position, {"kind": kind, "id": pk, "name": name, **counts}


def _position_in(cursor: str | None) -> list[str]:
    try:
        return list(map(str, json.loads(base64.urlsafe_b64decode(cursor)))) if cursor else []
    except (ValueError, TypeError):
        raise invalid("cursor", "Send the nextCursor of the page before.") from None


urlpatterns = [
    path("dependencies/objects", Objects.as_view()),
    path("dependencies/<str:kind>/<guid:id>", Dependencies.as_view()),
    path("dependencies/<str:kind>/<guid:id>/evidence", Evidence.as_view()),
]
