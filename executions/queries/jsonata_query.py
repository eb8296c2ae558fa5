"""Evaluates JSONata, in a pool process."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from executions.queries.dates import Dates, UnknownCalendar
from executions.queries.errors import QueryError
from workflows.definition.values import Json, compact

_RECURSION_LIMIT = 10_000
_MOST_NESTING = 64


@dataclass(frozen=True)
class Value:
    data: Json
    """None for no result too."""


def evaluate(
    expression: str, document: Mapping[str, Json], dates: Dates, most_bytes: int
) -> Value | UnknownCalendar:
    """A calendar that `dates` lacks is handed back, for the caller to fetch and ask again."""
    from executions.queries.jsonata_syntax import explaining, jsonata, parse

    null = jsonata.Utils.NULL_VALUE
    parsed = parse(expression)
    parsed.set_validate_input(False)
    parsed.set_output_convert_nulls(False)
    for name, (function, signature) in dates.functions(null).items():
        parsed.register_function(
            name, jsonata.Jsonata.JFunction(jsonata.Jsonata.JLambda(function), signature)
        )
    usual_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(_RECURSION_LIMIT)
    try:
        with explaining(expression):
            result = parsed.evaluate(_with_nulls(document, null))
    except UnknownCalendar as unknown:
        return unknown
    except QueryError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        # The library leaves some wrong arguments to Python.
        raise QueryError(f"The expression cannot be evaluated: {str(error)[:500]}") from None
    finally:
        sys.setrecursionlimit(usual_limit)
    data = _plain(result, null, _MOST_NESTING)
    if len(compact(data).encode(errors="replace")) > most_bytes:
        raise QueryError(
            f"The result is over the limit of {most_bytes / 2**20:g} MiB (NODEPILOT_RESULT_LIMIT_MIB)."
        )
    return Value(data)


def _with_nulls(value: Json, null: object) -> Json:
    """The library takes a None in a list for no value, and would skip it."""
    if isinstance(value, list):
        return [null if item is None else _with_nulls(item, null) for item in value]
    if isinstance(value, dict):
        return {key: _with_nulls(item, null) for key, item in value.items()}
    return value


def _plain(value: object, null: object, levels: int) -> Json:
    if value is None or value is null:
        return None
    if isinstance(value, float):
        if not math.isfinite(value):
            raise QueryError("The result holds a number that is not finite.")
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if isinstance(value, str | int):
        return value
    if not isinstance(value, list | dict):
        raise QueryError("The result holds a function or a regular expression, which is no data.")
    if levels == 0:
        raise QueryError(f"The result is nested beyond the limit of {_MOST_NESTING} levels.")
    if isinstance(value, list):
        return [_plain(item, null, levels - 1) for item in value]
    return {key: _plain(item, null, levels - 1) for key, item in value.items()}
