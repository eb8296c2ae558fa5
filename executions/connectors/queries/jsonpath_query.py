"""Answers a JSONPath query."""

from itertools import islice

from executions.connectors.queries import json_text
from executions.connectors.queries.answers import Answer, array_of
from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.jsonpath_matching import find
from executions.connectors.queries.jsonpath_syntax import parse
from executions.connectors.queries.sources import Source
from workflows.definition.values import MISSING


def answer(source: Source, expression: str, *, every_match: bool, most_bytes: int) -> Answer:
    matches = find(parse(expression), json_text.read(source))
    if every_match:
        return array_of(matches, most_bytes)
    found = list(islice(matches, 2))
    if len(found) > 1:
        raise QueryError("The JSONPath has several matches. Narrow it, or set resultMode to 'all'.")
    return Answer(found[0], 1) if found else Answer(MISSING, 0)
