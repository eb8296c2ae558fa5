"""DRF's model serializer, with the API's conventions. It only shows rows; verbs do the writing.

`Meta.fields` names columns in camel case, as in `createdAt` and `folderId`. Text that may be blank is null
when it is. Declared fields are shown too, without being listed.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from django.db import models
from pydantic.alias_generators import to_camel
from rest_framework import serializers
from rest_framework.utils.field_mapping import ClassLookupDict

from nodepilot.core.api.fields import Choice, TextOrNull, Time

M = TypeVar("M", bound=models.Model)


class ModelSerializer(serializers.ModelSerializer[M]):
    # No docstring, since the OpenAPI document would show it for every subclass.
    serializer_field_mapping = {
        **serializers.ModelSerializer.serializer_field_mapping,
        models.DateTimeField: Time,
    }

    def get_field_names(self, declared_fields: Mapping[str, Any], info: Any) -> list[str]:
        return list(dict.fromkeys([*self.Meta.fields, *declared_fields]))

    def build_field(self, field_name: str, info: Any, model_class: Any, nested_depth: int) -> Any:
        source = {to_camel(each.attname): each.attname for each in model_class._meta.fields}[field_name]
        options: dict[str, Any] = {} if source == field_name else {"source": source}
        column = model_class._meta.get_field(source)
        if column.blank and not column.choices and isinstance(column, models.CharField | models.TextField):
            return TextOrNull, options
        options["allow_null"] = column.null
        if column.choices:
            return Choice, options | {"words": [word for word, _ in column.choices]}
        kinds: Any = ClassLookupDict(self.serializer_field_mapping)
        return kinds[column.target_field if column.is_relation else column], options
