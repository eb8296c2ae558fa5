"""Reads and writes JSON without changing how its numbers are spelled."""

import json
import re
from dataclasses import dataclass
from functools import partial

from executions.queries.errors import QueryError
from executions.queries.sources import Source
from workflows.definition.reading import MOST_DEPTH as MOST_DEPTH
from workflows.definition.reading import is_too_deep
from workflows.definition.values import Json

_STRING = r'"(?>[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*+,|(,)(?=\s*+[\]}}])", re.DOTALL)


@dataclass(slots=True)
class Number:
    """As a float, 1.10 would lose its zero and a long id its last digits."""

    text: str


# Like Json.NET, this takes NaN, Infinity and line breaks inside strings.
_loads = partial(json.loads, parse_int=Number, parse_float=Number, parse_constant=Number, strict=False)
_quote = json.JSONEncoder(ensure_ascii=False).encode


def read(source: Source) -> Json:
    content = source.read()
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
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise QueryError(
            f"{source} is not valid {error.encoding.upper()} text in line {line}. Save it as UTF-8 or UTF-16."
        ) from None
    except RecursionError:
        raise too_deep from None
    if is_too_deep(document):
        raise too_deep
    return document


def write(value: Json) -> str:
    if isinstance(value, Number):
        return value.text
    if isinstance(value, list):
        return "[" + ",".join(map(write, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_quote(key)}:{write(item)}" for key, item in value.items()) + "}"
    return _quote(value)


def _parse(content: str | bytes) -> Json:
    try:
        return _loads(content)
    except json.JSONDecodeError as error:
        # Files such as appsettings.json have comments and trailing commas, and Json.NET takes both.
        return _loads(_TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, error.doc)))


def _blank(match: re.Match[str]) -> str:
    """Spaces in place of the text, so that an error further on keeps its line and column."""
    return re.sub(r"[^\n]", " ", match[1]) if match[1] else match[0]
