"""Exact numbers for JSONata, whose library knows only `int` and `float`."""

import math
import operator
import sys
from collections.abc import Callable
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, Inexact
from fractions import Fraction
from typing import Any

from executions.connectors.queries.errors import QueryError
from workflows.definition.problems import shorten
from workflows.definition.values import number_text

MOST_DIGITS = 1000
ROUNDED_DIGITS = 20
"""The significant digits that a result without an end keeps, besides its whole part."""

_TOO_LARGE = 10**MOST_DIGITS
_TOO_LONG = f"A number would have more than the limit of {MOST_DIGITS:,} digits, so it cannot be exact."


def _comparing(compare: Callable[[Any, Any], bool]) -> Callable[["Exact", object], bool]:
    return lambda self, other: bool(compare(self.value, other.value if isinstance(other, Exact) else other))


class Exact(float):
    """Passes the library's type checks as a float, and compares by its real value.

    That is a Decimal as it was read, or a Fraction as it was computed, so that `10 / 3 * 3` is 10.
    """

    __slots__ = ("value",)
    value: Decimal | Fraction

    def __new__(cls, value: Decimal | Fraction) -> "Exact":
        try:
            nearest = float(value)
        except OverflowError:
            nearest = math.inf
        # The library asks the float only whether it is finite, and whether it is zero.
        if value and not 0 < abs(nearest) < math.inf:
            nearest = (sys.float_info.max if nearest else math.ulp(0)) * (1 if value > 0 else -1)
        made = super().__new__(cls, nearest)
        made.value = value
        return made

    __eq__, __ne__ = _comparing(operator.eq), _comparing(operator.ne)
    __lt__, __le__ = _comparing(operator.lt), _comparing(operator.le)
    __gt__, __ge__ = _comparing(operator.gt), _comparing(operator.ge)

    def __hash__(self) -> int:
        return hash(self.value)

    def __int__(self) -> int:
        return int(rational(self))

    def __repr__(self) -> str:
        return number_text(self.decimal)

    @property
    def decimal(self) -> Decimal:
        if isinstance(self.value, Decimal):
            return self.value
        numerator, denominator = self.value.as_integer_ratio()
        return exact_or_rounded(lambda context: context.divide(numerator, denominator))


def rational(value: object) -> int | Fraction:
    """An operand for arithmetic."""
    if isinstance(value, Exact):
        if isinstance(value.value, Decimal) and abs(value.value.adjusted()) > MOST_DIGITS:
            raise QueryError(_TOO_LONG)
        return Fraction(value.value)
    if isinstance(value, bool) or not isinstance(value, int):
        raise QueryError(f"A number is needed, not {shorten(repr(value))}.")
    return value


def number(result: int | Fraction | Decimal) -> int | Exact:
    """A result of arithmetic."""
    exact = rational(Exact(result)) if isinstance(result, Decimal) else result
    if abs(exact) >= _TOO_LARGE:
        raise QueryError(_TOO_LONG)
    if exact.denominator == 1:
        return exact.numerator
    made = Exact(Fraction(exact))
    if exact.denominator <= _TOO_LARGE:
        return made
    if pow(10, exact.denominator.bit_length(), exact.denominator) == 0:
        raise QueryError(_TOO_LONG)
    # The denominators of a long sum of quotients would grow without end.
    return Exact(Fraction(made.decimal))


def exact_or_rounded(compute: Callable[[Context], Decimal]) -> Decimal:
    context = _context(5 * MOST_DIGITS)
    result = compute(context)
    return rounded(compute) if context.flags[Inexact] else result


def rounded(compute: Callable[[Context], Decimal]) -> Decimal:
    whole_digits = max(compute(_context(ROUNDED_DIGITS)).adjusted() + 1, 0)
    if whole_digits > MOST_DIGITS:
        raise QueryError(_TOO_LONG)
    return compute(_context(whole_digits + ROUNDED_DIGITS))


def _context(digits: int) -> Context:
    return Context(prec=digits, Emax=MAX_EMAX, Emin=MIN_EMIN)
