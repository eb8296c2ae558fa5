"""The body and the answer of a kind that declares none: its model's columns, in camel case."""

from typing import Any

from django.db import models
from pydantic.alias_generators import to_camel
from rest_framework import serializers
from rest_framework.utils.field_mapping import ClassLookupDict

from nodepilot.core.api.fields import Choice, Text
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.serializers import ModelSerializer
from workflows.resources.registry import Kind


class IsStored(serializers.BooleanField):
    """All that an answer says about a secret."""

    def to_representation(self, value: Any) -> bool:
        return bool(value)


def serializer_of(kind: Kind[Any]) -> type[Any]:
    names = ["id", *(to_camel(column.name) for column in kind.columns)]
    meta = type("Meta", (), {"model": kind.model, "fields": names})
    stored = {to_camel(f"has_{name}"): IsStored(source=each.name) for name, each in kind.secrets.items()}
    return type(f"{kind.model.__name__}Serializer", (ModelSerializer,), {"Meta": meta, **stored})


def body_of(kind: Kind[Any]) -> type[Input]:
    """A column that is left out stays as it is."""
    fields = {to_camel(column.name): _input_for(column) for column in kind.columns}
    for name in kind.secrets:
        fields[to_camel(name)] = Text(
            allow_null=True, default=None, help_text='Null keeps it, and "" removes it.'
        )
    return type(f"{kind.model.__name__}Body", (Input,), fields)


def _input_for(column: "models.Field[Any, Any]") -> Any:
    required = not (column.blank or column.has_default())
    if not isinstance(column, models.CharField | models.TextField):
        classes: Any = ClassLookupDict(ModelSerializer.serializer_field_mapping)
        return classes[column](required=required, allow_null=column.null)
    if column.choices:
        return Choice([word for word, _ in column.choices], required=required)
    return Text(required=required, allow_null=column.blank)
