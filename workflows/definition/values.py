"""JSON values and their text form on the data bus.

A number is an `int` or a `Decimal`, so that it keeps every digit. The standard `json` module would round
it on reading and refuse it on writing; use `parse` and `compact` for whatever holds a user's values.
"""

import json
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from enum import Enum
from functools import cached_property
from typing import Any, Final

import simplejson

Json = Any

# Beyond the range of any float. Writing out 1e999999999 would take a gigabyte.
_LARGEST_WRITTEN_OUT_EXPONENT = 400


class Missing(Enum):
    MISSING = "missing"


MISSING: Final = Missing.MISSING
"""No value at all, which differs from JSON's null and from empty text."""

WITHHELD_ITEMS: Final = "\nitems"
"""The key in `StepResult.withheld` that stands for the step's items. No param has a line break."""

WITHHELD_OUTPUT: Final = "\noutput"
"""Likewise for its `output` and `json`, if they are bytes that are no text."""


def number_text(number: Decimal | float) -> str:
    exact = number if isinstance(number, Decimal) else Decimal(repr(number))
    if not exact.is_finite():
        raise ValueError(f"{number} is no JSON number")
    return f"{exact:f}" if abs(exact.adjusted()) <= _LARGEST_WRITTEN_OUT_EXPONENT else str(exact)


def _write_number(value: object) -> simplejson.RawJSON:
    if not isinstance(value, Decimal):
        raise TypeError(f"{type(value).__name__} is no JSON value")
    return simplejson.RawJSON(number_text(value))


def _read_number(text: str) -> Decimal:
    try:
        return Decimal(text)
    except InvalidOperation:
        raise ValueError("A number's exponent is too large.") from None


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is no JSON number")


_WRITING: dict[str, Any] = {"ensure_ascii": False, "use_decimal": False, "default": _write_number}
_READING: dict[str, Any] = {"parse_float": _read_number, "parse_constant": _refuse_constant}
_COMPACT = simplejson.JSONEncoder(separators=(",", ":"), **_WRITING)
_INDENTED = simplejson.JSONEncoder(indent=2, **_WRITING)
_DECODER = json.JSONDecoder(**_READING)


def compact(value: Json) -> str:
    return _COMPACT.encode(value)


def indented(value: Json) -> str:
    return _INDENTED.encode(value)


def to_text(value: Json) -> str:
    """Strings stay bare, null is empty, numbers have no exponent, everything else is compact JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, Decimal | float):
        return number_text(value)
    return "" if value is None else compact(value)


def parse(source: str | bytes) -> Json:
    """Raises ValueError or, for very deep nesting, RecursionError."""
    if isinstance(source, str):
        return _DECODER.decode(source.removeprefix("\ufeff"))
    return json.loads(source, **_READING)


def parse_prefix(text: str, start: int) -> tuple[Json, int]:
    """The value that begins at `start`, and where it ends."""
    return _DECODER.raw_decode(text, start)


def parse_or_missing(text: str) -> Json:
    try:
        return parse(text)
    except (ValueError, RecursionError):
        return MISSING


@dataclass(frozen=True)
class StepResult:
    """What a finished step puts on the data bus."""

    success: bool
    output: str = ""
    error: str = ""
    params: dict[str, Json] = field(default_factory=dict)
    data: Json = MISSING
    items: Json = MISSING
    """A script's pipeline objects, if they were captured."""
    withheld: dict[str, str] = field(default_factory=dict)
    """Why a param that the step has cannot be read, by its name."""

    @cached_property
    def json(self) -> Json:
        """The step's typed data, else its output read as JSON, else MISSING."""
        return parse_or_missing(self.output) if self.data is MISSING else self.data
