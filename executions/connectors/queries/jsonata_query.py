"""Evaluates JSONata, in a pool process."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from executions.connectors.queries.dates import Dates, UnknownCalendar
from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.exact import Exact
from executions.connectors.queries.jsonata_reads import reads_in, single_values_in
from workflows.definition.templates import Reference
from workflows.definition.values import Json, compact

_RECURSION_LIMIT = 10_000
_MOST_NESTING = 64


@dataclass(frozen=True)
class Value:
    data: Json
    """None for no result too."""


def evaluate(
    expression: str,
    document: Mapping[str, Json],
    dates: Dates,
    most_bytes: int,
    refusals: Mapping[Reference | None, str] | None = None,
) -> Value | UnknownCalendar:
    """A calendar that `dates` lacks is handed back, for the caller to fetch and ask again.

    `refusals` says why something that the expression names cannot be read.
    """
    from executions.connectors.queries.jsonata_library import NULL, jsonata
    from executions.connectors.queries.jsonata_syntax import explaining, parse

    parsed = parse(expression)
    reads, refusals = reads_in(parsed.ast), refusals or {}
    parsed.refusals = {
        path: refusals[read.reference] for path, read in reads.items() if read.reference in refusals
    }
    parsed.single_values = single_values_in(parsed.ast)
    parsed.set_validate_input(False)
    parsed.set_output_convert_nulls(False)
    for name, (function, signature) in dates.functions(NULL).items():
        parsed.register_function(
            name, jsonata.Jsonata.JFunction(jsonata.Jsonata.JLambda(function), signature)
        )
    usual_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(_RECURSION_LIMIT)
    try:
        with explaining(expression):
            result = parsed.evaluate(_for_library(document, NULL))
    except UnknownCalendar as unknown:
        return unknown
    except QueryError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        # The library leaves some wrong arguments to Python.
        raise QueryError(f"The expression cannot be evaluated: {str(error)[:500]}") from None
    finally:
        sys.setrecursionlimit(usual_limit)
    data = _plain(result, NULL, _MOST_NESTING)
    if len(compact(data).encode(errors="replace")) > most_bytes:
        raise QueryError(
            f"The result is over the limit of {most_bytes / 2**20:g} MiB (NODEPILOT_RESULT_LIMIT_MIB)."
        )
    return Value(data)


def _for_library(value: Json, null: object) -> Json:
    if isinstance(value, list):
        return [_for_library(item, null) for item in value]
    if isinstance(value, dict):
        return {key: _for_library(item, null) for key, item in value.items()}
    if isinstance(value, Decimal | float):
        return Exact(Decimal(str(value)))
    return null if value is None else value


def _plain(value: object, null: object, levels: int) -> Json:
    if value is None or value is null:
        return None
    if isinstance(value, Exact):
        return value.decimal
    if isinstance(value, str | int):
        return value
    if not isinstance(value, list | dict):
        raise QueryError("The result holds a function or a regular expression, which is no data.")
    if levels == 0:
        raise QueryError(f"The result is nested beyond the limit of {_MOST_NESTING} levels.")
    if isinstance(value, list):
        return [_plain(item, null, levels - 1) for item in value]
    return {key: _plain(item, null, levels - 1) for key, item in value.items()}
