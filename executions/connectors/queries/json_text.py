"""Reads JSON as leniently as Json.NET does, and with exact numbers."""

import json
import re
from decimal import Decimal
from functools import partial

from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.sources import Source, text_of
from workflows.definition.reading import MOST_DEPTH as MOST_DEPTH
from workflows.definition.reading import is_too_deep
from workflows.definition.values import Json

_STRING = r'"(?>[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*+,|(,)(?=\s*+[\]}}])", re.DOTALL)


# NaN and Infinity become text, and a string may hold line breaks.
_loads = partial(json.loads, parse_float=Decimal, parse_constant=str, strict=False)


def read(source: Source) -> Json:
    content = text_of(source)
    too_deep = QueryError(f"{source} is nested too deeply; the limit is {MOST_DEPTH} levels.")
    try:
        document = _parse(content)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        if not error.doc.strip():
            raise QueryError(f"{source} is empty.") from None
        if error.pos >= len(error.doc.rstrip()):
            raise QueryError(f"{source} is not valid JSON: it is cut off at {place}.") from None
        raise QueryError(f"{source} is not valid JSON: {error.msg.removesuffix(' at')} at {place}.") from None
    except (ValueError, ArithmeticError):
        raise QueryError(f"{source} has a number past the limit of 4,300 digits.") from None
    except RecursionError:
        raise too_deep from None
    if is_too_deep(document):
        raise too_deep
    return document


def _parse(content: str) -> Json:
    try:
        return _loads(content)
    except json.JSONDecodeError as error:
        # Files such as appsettings.json have comments and trailing commas, and Json.NET takes both.
        return _loads(_TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, error.doc)))


def _blank(match: re.Match[str]) -> str:
    """Spaces in place of the text, so that an error further on keeps its line and column."""
    return re.sub(r"[^\n]", " ", match[1]) if match[1] else match[0]
