"""JSONata's literals and operators, with exact numbers."""

import operator
import re
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.exact import Exact, number, rational
from executions.connectors.queries.jsonata_functions import replace_in_library, string
from executions.connectors.queries.jsonata_library import NULL, jsonata

_NUMBER_AT_END = re.compile(r"[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?$")
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "%": lambda left, right: abs(left) % abs(right) * (-1 if left < 0 else 1),
}
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_is_number = jsonata.Utils.is_numeric

replace_in_library()


class _Parser(jsonata.Parser):  # type: ignore[misc]
    def advance(self, id: str | None = None, infix: bool = False) -> Any:
        start = self.lexer.position
        symbol = super().advance(id, infix)
        if symbol.type == "number" and (digits := _NUMBER_AT_END.search(self.source, start, symbol.position)):
            symbol.value = symbol.exact = number(Decimal(digits[0]))
        return symbol

    def process_ast(self, expr: Any) -> Any:
        result = super().process_ast(expr)
        if expr is not None and (expr.type, expr.value) == ("unary", "-") and result.type == "number":
            result.value = result.exact = number(-rational(result.exact))
        return result


class Expression(jsonata.Jsonata):  # type: ignore[misc]
    refusals: Mapping[Any, str] = {}
    """The paths that fail when their turn comes, and why."""
    single_values: Collection[Any] = ()
    """The paths that read a whole input or param."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        # Each thread has one parser, which `$eval` uses too.
        if not isinstance(getattr(self.PARSER, "parser", None), _Parser):
            self.PARSER.parser = _Parser()
        super().__init__(*arguments, **options)

    def evaluate_path(self, expr: Any, input: Any, environment: Any) -> Any:
        if expr in self.refusals:
            raise QueryError(self.refusals[expr])
        return super().evaluate_path(expr, input, environment)

    def evaluate_binary(self, expr: Any, input: Any, environment: Any) -> Any:
        def value_of(side: Any) -> Any:
            return self.eval(side, input, environment)

        if expr.value in ("and", "or"):  # The library hides the right side's errors.
            return self.evaluate_boolean_expression(
                value_of(expr.lhs), lambda: value_of(expr.rhs), expr.value
            )
        if expr.value not in ("=", "!=", "in"):
            return super().evaluate_binary(expr, input, environment)
        left, right = value_of(expr.lhs), value_of(expr.rhs)
        if left is None or right is None:
            return False
        is_equal = any(
            jsonata.Utils.is_deep_equal(left, other)
            or self._is_written_as(left, other, expr.lhs, expr.rhs)
            or self._is_written_as(other, left, expr.rhs, expr.lhs)
            for other in (right if expr.value == "in" and isinstance(right, list) else [right])
        )
        return is_equal != (expr.value == "!=")

    def _is_written_as(self, value: Any, text: Any, value_side: Any, text_side: Any) -> bool:
        """`statusCode = "404"` and `ok = "False"` hold, as they do in a condition and in a script."""
        if not isinstance(text, str):
            return False
        if value is NULL:  # `note = null`, and a comparison of two rows, tell null from empty text.
            return not text and (value_side in self.single_values or text_side.type == "string")
        if isinstance(value, bool):
            return text.lower() == string(value)
        return _is_number(value) and text in (string(value), repr(value))

    def evaluate_unary(self, expr: Any, input: Any, environment: Any) -> Any:
        if expr.value != "-":
            return super().evaluate_unary(expr, input, environment)
        value = self.eval(expr.expression, input, environment)
        return None if value is None else number(-rational(value))

    def evaluate_numeric_expression(self, lhs: Any, rhs: Any, op: str) -> Any:
        if not (_is_number(lhs) and _is_number(rhs)):
            return super().evaluate_numeric_expression(lhs, rhs, op)
        if op in "/%" and rhs == 0:
            raise QueryError("The expression cannot be evaluated: division by zero.")
        return number(_ARITHMETIC[op](rational(lhs), rational(rhs)))

    def evaluate_comparison_expression(self, lhs: Any, rhs: Any, op: str) -> Any:
        if _is_number(lhs) and _is_number(rhs):
            return _ORDERINGS[op](lhs, rhs)
        return super().evaluate_comparison_expression(lhs, rhs, op)

    def evaluate_string_concat(self, lhs: Any, rhs: Any) -> str:
        return "".join(string(side) for side in (lhs, rhs) if side is not None)

    def evaluate_range_expression(self, lhs: Any, rhs: Any) -> Any:
        ends = (number(rational(end)) if isinstance(end, Exact) else end for end in (lhs, rhs))
        return super().evaluate_range_expression(*ends)

    def evaluate_group_expression(self, expr: Any, input: Any, environment: Any) -> Any:
        # The library puts a None into an empty list, which may be the document's own.
        is_empty = isinstance(input, list) and not input
        return super().evaluate_group_expression(expr, [] if is_empty else input, environment)
