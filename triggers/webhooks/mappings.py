"""Field mappings. This runs in a query process, where a slow JSONPath can be stopped."""

from collections.abc import Mapping
from itertools import islice

from executions.queries import json_text
from executions.queries.errors import QueryError
from executions.queries.jsonpath_matching import find
from executions.queries.jsonpath_syntax import parse
from executions.queries.sources import Inline


def map_fields(body: str, paths: Mapping[str, str], most_characters: int) -> dict[str, str]:
    """A body that is not JSON sets nothing."""
    try:
        document = json_text.read(Inline(body))
    except QueryError:
        return {}
    values = {}
    for name, path in paths.items():
        # Each match takes a character at least, so later ones would be cut off anyway.
        found = list(islice(find(parse(path), document), most_characters))
        value = found if len(found) > 1 else next(iter(found), None)
        text = "" if value is None else value if isinstance(value, str) else json_text.write(value)
        values[name] = text[:most_characters]
    return values
