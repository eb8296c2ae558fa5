"""JSON values and their text form on the data bus."""

import json
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Any, Final

Json = Any


class Missing(Enum):
    MISSING = "missing"


MISSING: Final = Missing.MISSING
"""No value at all, which differs from JSON's null and from empty text."""


def compact(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def indented(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2)


def to_text(value: Json) -> str:
    """Strings stay bare, null is empty, everything else is compact JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else compact(value)


def parse_or_missing(text: str) -> Json:
    try:
        return json.loads(text.removeprefix("\ufeff"), parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        return MISSING


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


@dataclass(frozen=True)
class StepResult:
    """What a finished step puts on the data bus."""

    success: bool
    output: str = ""
    error: str = ""
    params: dict[str, str] = field(default_factory=dict)
    data: Json = MISSING

    @cached_property
    def json(self) -> Json:
        """The step's typed data, else its output read as JSON, else MISSING."""
        return parse_or_missing(self.output) if self.data is MISSING else self.data
