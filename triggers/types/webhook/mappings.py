"""Field mappings. This runs in a query process, where a slow JSONPath can be stopped."""

from collections.abc import Mapping

from executions.connectors.queries import json_text
from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.jsonpath_matching import find
from executions.connectors.queries.jsonpath_syntax import parse
from executions.connectors.queries.sources import Inline
from workflows.definition.problems import shorten
from workflows.definition.values import Json, compact


class _Body(Inline):
    def __str__(self) -> str:
        return "The body"


def map_fields(body: str, paths: Mapping[str, str], most_characters: int) -> dict[str, Json]:
    """A path that can match several values gives a list. A miss, or text that is no JSON, sets nothing."""
    try:
        document = json_text.read(_Body(body))
    except QueryError:
        if body.lstrip().startswith(("{", "[")):
            raise
        return {}
    values: dict[str, Json] = {}
    room = most_characters
    for name, written in paths.items():
        path, found = parse(written), []
        for match in find(path, document):
            room -= len(compact(match)) + 1
            if room < 0:
                limit = f"{most_characters / 2**20:g} MiB (NODEPILOT_RESULT_LIMIT_MIB)"
                raise QueryError(f"With '{shorten(name)}', the values are over the limit of {limit}.")
            found.append(match)
        if not path.singular_query():
            values[name] = found
        elif found:
            values[name] = found[0]
    return values
