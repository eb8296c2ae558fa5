"""The routes that every kind of resource has. No answer holds a secret."""

import uuid
from collections.abc import Mapping
from typing import Any, TypeVar

from django.db.models import CharField, Field, Model, QuerySet, TextField
from django.utils.module_loading import import_string
from drf_spectacular.utils import extend_schema_view
from pydantic.alias_generators import to_camel
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.field_mapping import ClassLookupDict

from nodepilot.core.api.fields import Choice, Text
from nodepilot.core.api.inputs import SMALL_BODY_BYTES, Input, invalid, renaming_fields
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import ViewSet, describe, one_of
from nodepilot.core.errors import NotFound
from workflows.api.access import RightsViewSet
from workflows.dependencies.api import ForceQuery, is_forced
from workflows.dependencies.guard import keeping_meanings
from workflows.resources.registry import Kind
from workflows.resources.verbs import delete_resource, require_may_save
from workflows.verbs.saving import editable_fields

M = TypeVar("M", bound=Model)
Other = TypeVar("Other", bound=Model)
Body = Mapping[str, Any]


class SwitchBody(Input):
    enabled = serializers.BooleanField()


class ResourceViewSet(RightsViewSet[M]):
    """Lists and deletes. `viewset_of` supplies the kind, and a body and serializer if it has none."""

    kind: Kind[M]
    body: type[Input]
    new_body: type[Input] | None = None
    """For adding, if that differs."""
    body_limit = SMALL_BODY_BYTES
    keys: Mapping[str, str] = {}
    """The body's key for a column, where that is not its name in camel case."""
    summaries: Mapping[str, str] = {}
    """By handler, where the usual one does not fit."""

    def get_queryset(self) -> QuerySet[M]:
        return self.rights.readable(self.kind.model)

    def list(self, request: Request) -> Response:
        rows = self.get_queryset()
        # The original NodePilot refuses these lists to a Viewer. So do we, unless one item was granted.
        if not (self.rights.sees_all(self.kind.model) or rows):
            self.rights.require_to("view", self.kind.model)
        return self.show(rows, many=True)

    def destroy(self, request: Request, id: uuid.UUID) -> None:
        delete_resource(self.user, self.get_object(), force=is_forced(request))

    def write(self, resource: M) -> M:
        """Sets the columns that the request's body names, and saves."""
        # The verb checks too, but only after the body has been read and judged.
        require_may_save(self.user, resource)
        shape = (resource._state.adding and self.new_body) or self.body
        body = shape.from_body(self.request, self.body_limit)
        names = editable_fields(resource)
        keys = {name: self.keys.get(name) or to_camel(name) for name in (*names, *self.kind.secrets)}
        for name in names:
            if keys[name] in body:
                value, column = body[keys[name]], resource._meta.get_field(name)
                # Our columns hold empty text where clients send null.
                is_text = isinstance(column, CharField | TextField)
                setattr(resource, name, "" if value is None and is_text else value)
        with (
            keeping_meanings(self.user, resource, force=is_forced(self.request)),
            renaming_fields({name: key for name, key in keys.items() if key in shape._declared_fields}),
        ):
            self.save(resource, body)
        return resource

    def save(self, resource: M, body: Body) -> None:
        """Calls the verb."""
        self.kind.save(self.user, resource, **{name: body[to_camel(name)] for name in self.kind.secrets})

    def named_in_body(self, model: type[Other], pk: uuid.UUID, key: str) -> Other:
        """A 404 would say that the route's own object is missing."""
        try:
            return one_of(self.rights.visible(model), pk)
        except NotFound as error:
            raise invalid(key, str(error)) from None


class WritableViewSet(ResourceViewSet[M]):
    """Also adds and changes."""

    def create(self, request: Request) -> Response:
        return Response(self.show(self.write(self.kind.model())).data, status=201)

    def update(self, request: Request, id: uuid.UUID) -> Response | None:
        self.write(self.get_object())
        return None


class FullViewSet(WritableViewSet[M]):
    """Also reads a single one."""

    def create(self, request: Request) -> Response:
        return self.created(self.write(self.kind.model()))

    def retrieve(self, request: Request, id: uuid.UUID) -> Response:
        return self.show(self.get_object())


def viewset_of(kind: Kind[Any]) -> type[ViewSet[Any]]:
    """The class that the kind names, with an OpenAPI entry for each handler that has none of its own."""
    declared = import_string(kind.api)
    shown = declared.serializer_class or _serializer_of(kind)
    body = getattr(declared, "body", None) or _body_of(kind)
    summaries = {
        "list": f"List {kind.model._meta.verbose_name_plural}",
        "create": f"Add {kind.a_noun}",
        "retrieve": f"Read {kind.a_noun}",
        "update": f"Change {kind.a_noun}",
        "destroy": f"Delete {kind.a_noun}",
        **declared.summaries,
    }
    shapes: dict[str, dict[str, Any]] = {
        "list": {"answer": shown(many=True)},
        "create": {"answer": shown, "body": declared.new_body or body, "status": 201, "query": ForceQuery},
        "retrieve": {"answer": shown},
        "update": {"body": body, "query": ForceQuery},
        "destroy": {"query": ForceQuery},
    }
    entries = {
        name: describe(summary, **shapes.get(name, {}))
        for name, summary in summaries.items()
        if hasattr(declared, name) and not hasattr(getattr(declared, name), "kwargs")
    }
    viewset = type(declared.__name__, (declared,), {"kind": kind, "serializer_class": shown, "body": body})
    return extend_schema_view(**entries)(viewset)


class IsStored(serializers.BooleanField):
    """All that an answer says about a secret."""

    def to_representation(self, value: Any) -> bool:
        return bool(value)


def _serializer_of(kind: Kind[Any]) -> type[Any]:
    """For a kind that declares none: its model's columns, in camel case."""
    names = ["id", *(to_camel(column.name) for column in kind.columns)]
    meta = type("Meta", (), {"model": kind.model, "fields": names})
    stored = {to_camel(f"has_{name}"): IsStored(source=each.name) for name, each in kind.secrets.items()}
    return type(f"{kind.model.__name__}Serializer", (ModelSerializer,), {"Meta": meta, **stored})


def _body_of(kind: Kind[Any]) -> type[Input]:
    """A column that is left out stays as it is."""
    fields = {to_camel(column.name): _input_for(column) for column in kind.columns}
    for name in kind.secrets:
        fields[to_camel(name)] = Text(
            allow_null=True, default=None, help_text='Null keeps it, and "" removes it.'
        )
    return type(f"{kind.model.__name__}Body", (Input,), fields)


def _input_for(column: "Field[Any, Any]") -> Any:
    required = not (column.blank or column.has_default())
    if not isinstance(column, CharField | TextField):
        classes: Any = ClassLookupDict(ModelSerializer.serializer_field_mapping)
        return classes[column](required=required, allow_null=column.null)
    if column.choices:
        return Choice([word for word, _ in column.choices], required=required)
    return Text(required=required, allow_null=column.blank)
