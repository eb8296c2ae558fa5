"""Serializer fields that follow the API's conventions."""

import math
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from nodepilot.core.fields import storable
from nodepilot.core.times import iso_utc as iso_utc


class Time(serializers.DateTimeField):
    """A time that is sent without a zone counts as UTC."""

    # The first and last years that Python knows overflow when they are shown in another zone.
    _YEARS = range(1900, 9999)

    def __init__(self, **options: Any) -> None:
        super().__init__(default_timezone=UTC, **options)

    def to_internal_value(self, value: Any) -> datetime:
        moment = super().to_internal_value(value)
        if moment.year not in self._YEARS:
            raise serializers.ValidationError(f"The year must be {self._YEARS[0]} to {self._YEARS[-1]}.")
        return moment

    def to_representation(self, value: datetime) -> str:
        return iso_utc(value)


@extend_schema_field(OpenApiTypes.INT)
class Milliseconds(serializers.Field[timedelta, Any, int, Any]):
    def to_representation(self, value: timedelta) -> int:
        return round(value / timedelta(milliseconds=1))


class TextOrNull(serializers.CharField):
    """Our columns hold empty text where clients expect null."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, **options)

    def get_attribute(self, instance: Any) -> Any:
        return super().get_attribute(instance) or None


@extend_schema_field(OpenApiTypes.STR)
class Null(serializers.Field[None, Any, None, Any]):
    """A field that clients of the original NodePilot expect, and for which we have no value."""

    def __init__(self) -> None:
        super().__init__(read_only=True, allow_null=True)

    def get_attribute(self, instance: Any) -> None:
        return None


@extend_schema_field(OpenApiTypes.STR)
class Text(serializers.Field[str, Any, str, Any]):
    """Any string, unchanged. DRF's own field trims, takes numbers, and refuses NUL, which we escape."""

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise serializers.ValidationError("Must be a string.")
        return data

    def to_representation(self, value: str) -> str:
        return value


class SearchText(Text):
    MOST_CHARACTERS = 200

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data).strip()
        if len(text) > self.MOST_CHARACTERS:
            raise serializers.ValidationError(f"Over the limit of {self.MOST_CHARACTERS} characters.")
        return storable(text)


class Choice(serializers.Field[str, Any, str, Any]):
    """One of some words, in any case."""

    def __init__(self, words: Iterable[str], **options: Any) -> None:
        super().__init__(**options)
        self.words = {word.lower(): word for word in words}

    def to_internal_value(self, data: Any) -> str:
        word = self.words.get(data.lower()) if isinstance(data, str) else None
        if word is None:
            raise serializers.ValidationError(f"Must be one of {', '.join(self.words.values())}.")
        return word

    def to_representation(self, value: str) -> str:
        return str(value)


class Guid(serializers.UUIDField):
    def to_internal_value(self, data: Any) -> uuid.UUID:
        # DRF would read a number as a UUID.
        if not isinstance(data, str):
            self.fail("invalid")
        return super().to_internal_value(data)


@extend_schema_field({"type": "array", "items": {"type": "string", "format": "uuid"}})
class Guids(serializers.Field[set[uuid.UUID], Any, list[str], Any]):
    def to_internal_value(self, data: Any) -> set[uuid.UUID]:
        if not isinstance(data, list):
            raise serializers.ValidationError("Must be an array of ids.")
        return set(map(Guid().to_internal_value, data))


class Seconds(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        seconds = super().to_internal_value(data)
        if isinstance(data, bool) or not math.isfinite(seconds) or seconds < 0:
            raise serializers.ValidationError("Must be a number of seconds, 0 or more.")
        return seconds


@extend_schema_field(OpenApiTypes.ANY)
class AnyJson(serializers.Field[Any, Any, Any, Any]):
    """A value that the verb checks."""

    def to_internal_value(self, data: Any) -> Any:
        return data
