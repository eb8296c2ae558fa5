"""Reads JSONata, and words its errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.jsonata_library import jsonata
from executions.connectors.queries.jsonata_operators import Expression
from workflows.definition.patterns import PatternError, compile_pattern

MOST_DEPTH = 500
MOST_ITEMS = 1_000_000
REGEX_SECONDS = 2


class _TimedPattern:
    def __init__(self, pattern: str, flags: Any) -> None:
        letters = "i" * flags.case_insensitive + "m" * flags.multiline
        self._pattern = compile_pattern(f"(?{letters}){pattern}" if letters else pattern)

    def search(self, string: str) -> Any:
        return self._pattern.search(string, timeout=REGEX_SECONDS)

    def finditer(self, string: str) -> Any:
        return self._pattern.finditer(string, timeout=REGEX_SECONDS)

    def sub(self, repl: Any, string: str, count: int = 0) -> str:
        return self._pattern.sub(repl, string, count, timeout=REGEX_SECONDS)

    def split(self, string: str, maxsplit: int = 0) -> list[str]:
        return self._pattern.split(string, maxsplit, timeout=REGEX_SECONDS)


def parse(expression: str) -> Any:
    with explaining(expression):
        try:
            parsed = Expression(expression, _TimedPattern, stack=MOST_DEPTH, sequence=MOST_ITEMS)
        except (PatternError, QueryError):
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            raise QueryError("The expression is incomplete or not valid JSONata.") from None
        if parsed.errors:
            raise parsed.errors[0]
    return parsed


def may_collapse(expression: str) -> bool:
    """Whether it ends in a selection, which JSONata makes a list only if there are several matches."""
    last = parse(expression).ast
    while last.type == "block" and last.expressions:
        last = last.expressions[-1]
    if last.type == "function":
        return last.procedure.value in ("filter", "map", "keys", "each", "spread")
    # `step.json` alone is the list as that step gave it.
    return last.type == "path" and (len(last.steps) > 2 or any(step.stages for step in last.steps))


@contextmanager
def explaining(expression: str) -> Iterator[None]:
    try:
        yield
    except jsonata.JException as error:
        raise QueryError(_explain(error, expression)) from None
    except PatternError as error:
        raise QueryError(f"A regular expression is refused: {error}.") from None
    except TimeoutError:
        raise QueryError(f"A regular expression ran past its limit of {REGEX_SECONDS} seconds.") from None
    except RecursionError:
        raise QueryError("The expression is nested too deeply.") from None


def _explain(error: Any, expression: str) -> str:
    if error.error in ("D3137", "D3141"):  # $error and $assert: the author's own words
        return str(error)
    if error.error == "D1011":
        return f"The expression goes deeper than the limit of {MOST_DEPTH} levels. Does a function never end?"
    if error.error in ("D2014", "D2015"):
        return f"The expression makes a list of more than the limit of {MOST_ITEMS:,} items."
    place = ""
    if isinstance(error.location, int) and error.location > 0:
        before = expression[: error.location]
        place = f", line {before.count(chr(10)) + 1}, column {len(before.rpartition(chr(10))[2])}"
    # The library's wording went through a search and replace.
    message = (
        str(error)[:500].replace("of Object ", "of function $").replace("Object signature", "its signature")
    )
    return f"{message.rstrip('.')} ({error.error}{place})."
