"""The comparison operators of conditions. They take typed values, and None is the answer "unknown"."""

import operator
import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Any

from workflows.definition import patterns
from workflows.definition.values import Json, to_text

_PLAIN_DECIMAL = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?", re.ASCII)
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_DAY = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](.+))?", re.ASCII)
_TIME = re.compile(r"(\d\d:\d\d)(?:(:\d\d)(?:[.,](\d+))?)?(Z|[+-]\d\d(?::?\d\d)?)?", re.ASCII)
_FALSE_WORDS = ("", "false", "no", "off")


class NoOrder(ValueError):
    """The message names the kinds of the two values, and not the values."""


def _is_number(value: Json) -> bool:
    return isinstance(value, int | Decimal | float) and not isinstance(value, bool)


def _plain(value: Json) -> Decimal | str:
    """What `==` compares."""
    text = to_text(value)
    if _is_number(value) or _PLAIN_DECIMAL.fullmatch(text):
        return Decimal(text)
    return text.lower() if text.lower() in ("true", "false") else text


def only_looks_like_a_number(value: Json) -> bool:
    """`==` takes it as text."""
    return isinstance(value, str) and bool(_NUMBER.fullmatch(value.strip())) and _plain(value) == value


def _equal(left: Json, right: Json) -> bool:
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_equal(left[key], right[key]) for key in left)
    return _plain(left) == _plain(right)


def _in_text(holds: Callable[[str, str], bool]) -> Callable[[Json, Json], bool]:
    """A boolean is also found as PowerShell writes it, which is how the author of a script knows it."""
    return lambda whole, part: (
        holds(to_text(whole), to_text(part)) or (isinstance(whole, bool) and holds(str(whole), to_text(part)))
    )


def _contains(whole: Json, part: Json) -> bool:
    if isinstance(whole, list):
        return any(_equal(item, part) for item in whole)
    return _in_text(operator.contains)(whole, part)


def _moment(text: str) -> tuple[str, tuple[datetime, Decimal]] | None:
    """The fraction of a second is kept apart, since .NET writes more digits than a datetime holds."""
    day = _DAY.fullmatch(text)
    if not (time := _TIME.fullmatch((day[2] or "00:00") if day else text)):
        return None
    minute, second, fraction, offset = time.groups("")
    try:
        moment = datetime.fromisoformat(f"{day[1] if day else '2000-01-01'}T{minute}{second}{offset}")
    except ValueError:
        return None
    return "a date" if day else "a time of day", (moment, Decimal(f"0.{fraction}"))


def _rank(value: Json) -> tuple[str, Any]:
    """The value's kind, and its place among those of that kind. None if they have no order."""
    if isinstance(value, bool | list | dict):
        return {bool: "a boolean", list: "a list"}.get(type(value), "an object"), None
    text = to_text(value)
    if _NUMBER.fullmatch(text.strip()):
        try:
            return "a number", Decimal(text)
        except InvalidOperation:
            return "a number that is too large", None
    # .NET's ordinal order is that of UTF-16 code units.
    return _moment(text.strip()) or ("text", text.encode("utf-16-be", "surrogatepass"))


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[Json, Json], bool | None]:
    def holds(left: Json, right: Json) -> bool | None:
        if left in (None, "") or right in (None, ""):
            return None
        (kind, first), (other_kind, second) = _rank(left), _rank(right)
        if kind != other_kind or first is None:
            raise NoOrder(f"{kind} cannot be ordered against {other_kind}")
        if isinstance(first, tuple) and not (first[0].tzinfo and second[0].tzinfo):
            # One without an offset is read on the other's clock.
            first, second = ((moment.replace(tzinfo=None), rest) for moment, rest in (first, second))
        return compare(first, second)

    return holds


def _is_empty(value: Json) -> bool:
    return value in (None, "", [], {})


def is_false(value: Json) -> bool:
    if isinstance(value, str):
        value = value.strip().lower()
    return _is_empty(value) or _plain(value) in (0, *_FALSE_WORDS)


ORDERINGS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}

BINARY: dict[str, Callable[[Json, Json], bool | None]] = {
    "==": _equal,
    "!=": lambda left, right: not _equal(left, right),
    "is": lambda left, right: to_text(left) == to_text(right),
    **{name: _ordering(compare) for name, compare in ORDERINGS.items()},
    "contains": _contains,
    "startsWith": _in_text(str.startswith),
    "endsWith": _in_text(str.endswith),
    "matches": _in_text(lambda text, pattern: patterns.search(pattern, text)),
}

UNARY: dict[str, Callable[[Json], bool]] = {
    "isEmpty": _is_empty,
    "isNotEmpty": lambda value: not _is_empty(value),
    "isTrue": lambda value: not is_false(value),
    "isFalse": is_false,
}
