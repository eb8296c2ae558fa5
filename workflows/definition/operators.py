"""The comparison operators of conditions. Both sides are always text."""

import operator
import re
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any

from workflows.definition import patterns

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def _numbers(left: str, right: str) -> tuple[Decimal, Decimal] | None:
    if not (_NUMBER.fullmatch(left.strip()) and _NUMBER.fullmatch(right.strip())):
        return None
    try:
        return Decimal(left), Decimal(right)
    except InvalidOperation:
        return None


def _equal(left: str, right: str) -> bool:
    first, second = _numbers(left, right) or (left, right)
    return first == second


def _ordering(compare: Callable[[Any, Any], bool]) -> Callable[[str, str], bool]:
    def holds(left: str, right: str) -> bool:
        if numbers := _numbers(left, right):
            return compare(*numbers)
        # .NET's ordinal order is that of UTF-16 code units.
        units = [side.encode("utf-16-be", "surrogatepass") for side in (left, right)]
        return all(units) and compare(*units)

    return holds


def _is_false(text: str) -> bool:
    return text.lower() in ("", "0", "false")


BINARY: dict[str, Callable[[str, str], bool]] = {
    "==": _equal,
    "!=": lambda left, right: not _equal(left, right),
    "<": _ordering(operator.lt),
    ">": _ordering(operator.gt),
    "<=": _ordering(operator.le),
    ">=": _ordering(operator.ge),
    "contains": operator.contains,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "matches": lambda left, right: patterns.search(right, left),
}

UNARY: dict[str, Callable[[str], bool]] = {
    "isEmpty": operator.not_,
    "isNotEmpty": bool,
    "isTrue": lambda text: not _is_false(text),
    "isFalse": _is_false,
}
