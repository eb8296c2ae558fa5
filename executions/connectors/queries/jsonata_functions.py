"""JSONata's own functions, where the library's would lose digits or text."""

import binascii
import math
import re
from base64 import b64decode
from collections.abc import Callable, Hashable
from datetime import UTC, datetime, timedelta
from decimal import MAX_PREC, Context, Decimal, localcontext
from fractions import Fraction
from typing import Any

from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.exact import (
    MOST_DIGITS,
    Exact,
    exact_or_rounded,
    number,
    rational,
    rounded,
)
from executions.connectors.queries.jsonata_library import NULL, jsonata
from workflows.definition.problems import shorten
from workflows.definition.text import NotText, decode
from workflows.definition.values import Json, compact, indented

_DECIMAL = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,9})?")
_OTHER_BASE = re.compile(r"0(?:x[0-9a-f]+|o[0-7]+|b[01]+)", re.IGNORECASE)
# The library spells numbers out in floating point.
_LARGEST_IN_WORDS = 10**14
_UNROUNDED = Context(prec=MAX_PREC)


def string(value: Any, prettify: bool = False) -> str:
    if isinstance(value, jsonata.Utils.JList) and value.outer_wrapper:
        value = value[0]
    if isinstance(value, str):
        return value
    plain = _for_text(value)
    return "" if plain == "" else indented(plain) if prettify is True else compact(plain)


def _for_text(value: Any) -> Json:
    if isinstance(value, Exact):
        # Equal numbers give equal text, as grouping by it needs.
        return _UNROUNDED.normalize(value.decimal) if value != 0 else 0
    if isinstance(value, list):
        return [_for_text(item) for item in value]
    if isinstance(value, dict):
        return {key: _for_text(item) for key, item in value.items()}
    return value if isinstance(value, str | int) else None if value is NULL or value is None else ""


def clone(value: Any) -> Any:
    if isinstance(value, list):
        return [clone(item) for item in value]
    return {key: clone(item) for key, item in value.items()} if isinstance(value, dict) else value


def _distinct(values: Any) -> Any:
    if not isinstance(values, list):
        return values
    first: dict[Hashable, Any] = {}
    for value in values:
        first.setdefault(_identity(value), value)
    make = jsonata.Utils.create_sequence_from_iter if jsonata.Utils.is_sequence(values) else list
    return make(first.values())


def _identity(value: Any) -> Hashable:
    if isinstance(value, list):
        return tuple(map(_identity, value))
    if isinstance(value, dict):
        return frozenset((key, _identity(item)) for key, item in value.items())
    return isinstance(value, bool), value  # To Python, true is 1.


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    if not isinstance(value, str):
        return number(rational(value))
    if _OTHER_BASE.fullmatch(text := value.strip()):
        return number(int(text, 0))
    if not _DECIMAL.fullmatch(text):
        raise QueryError(f"$number cannot read '{shorten(value)}' as a number.")
    return number(Decimal(text))


def _sum(values: Any) -> Any:
    total: Any = 0
    for value in values if isinstance(values, list) else [values]:
        total = number(rational(total) + rational(value))
    return total


def _average(values: Any) -> Any:
    values = values if isinstance(values, list) else [values]
    return number(Fraction(rational(_sum(values)), len(values))) if values else None


def _round(value: Any, places: Any = None) -> Any:
    digits = 0 if places is None else int(rational(places))
    if abs(digits) > MOST_DIGITS:
        raise QueryError(f"$round takes at most {MOST_DIGITS:,} places.")
    return number(round(Fraction(rational(value)), digits))


def _sqrt(value: Any) -> Any:
    if rational(value) < 0:
        raise jsonata.JException("D3060", -1, value)
    return number(exact_or_rounded(lambda context: context.sqrt(_decimal(value))))


def _power(value: Any, exponent: Any) -> Any:
    base, times = Fraction(rational(value)), rational(exponent)
    if (base < 0 and times.denominator != 1) or (base == 0 and times < 0):
        raise jsonata.JException("D3061", -1, value, exponent)
    digits = math.log10(max(abs(base.numerator), base.denominator))
    if times.denominator == 1 and abs(Fraction(times)) * Fraction(digits) < MOST_DIGITS:
        return number(base ** int(times))
    return number(rounded(lambda context: context.power(_decimal(value), _decimal(exponent))))


def _decimal(value: Any) -> Decimal:
    return Exact(Fraction(rational(value))).decimal


def _format_number(value: Any, picture: str, options: Any = None) -> Any:
    if math.isinf(exact := _decimal(value)):
        raise QueryError("$formatNumber takes no number beyond 1e308.")
    with localcontext(prec=10 * MOST_DIGITS):
        return jsonata.Functions.format_number(exact, picture, options)


def _format_integer(value: Any, picture: str) -> Any:
    if abs(Fraction(rational(value))) > _LARGEST_IN_WORDS and not re.search(r"\d", picture):
        raise QueryError(f"$formatInteger can write {shorten(value)} only in digits.")
    return jsonata.Functions.format_integer(value, picture)


def _format_base(value: Any, radix: Any = None) -> Any:
    base = 10 if radix is None else int(rational(radix))
    if not 2 <= base <= 36:
        raise jsonata.JException("D3100", -1, base)
    return jsonata.Functions.base_repr(_round(value), base).lower()


def _to_millis(text: str, picture: str | None = None) -> Any:
    if picture is not None or text.isdigit():
        return jsonata.Functions.datetime_to_millis(text, picture)
    moment = datetime.fromisoformat(text)
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return since // timedelta(milliseconds=1)


def _base64decode(text: str) -> str:
    try:
        bare = "".join(text.split()).rstrip("=")
        return decode(b64decode(bare + "=" * (-len(bare) % 4), altchars=b"-_", validate=True))
    except binascii.Error:
        raise QueryError("$base64decode was given text that is not Base64.") from None
    except NotText as error:
        raise QueryError(f"What $base64decode was given {error}.") from None


_REPLACED: dict[str, Callable[..., Any]] = {
    "abs": lambda value: number(abs(Fraction(rational(value)))),
    "average": _average,
    "base64decode": _base64decode,
    "ceil": lambda value: math.ceil(rational(value)),
    "clone": clone,
    "distinct": _distinct,
    "floor": lambda value: math.floor(rational(value)),
    "formatBase": _format_base,
    "formatInteger": _format_integer,
    "formatNumber": _format_number,
    "lowercase": str.lower,  # The library's turns ß into ss.
    "number": _number,
    "power": _power,
    "round": _round,
    "sqrt": _sqrt,
    "string": string,
    "sum": _sum,
    "toMillis": _to_millis,
}


def replace_in_library() -> None:
    """Each keeps its signature, and gives no result for no value."""

    def passing_on(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda value, *others: None if value is None else function(value, *others)

    for name, function in _REPLACED.items():
        jsonata.Jsonata.static_frame.lookup(name).method = passing_on(function)
    # The transform operator calls this one directly.
    jsonata.Functions.function_clone = staticmethod(clone)
    # Every function's result passes through here, and would come out as a float.
    jsonata.Utils.convert_number = staticmethod(
        lambda value: number(Decimal(repr(value))) if type(value) is float else value
    )
