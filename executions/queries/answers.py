"""What a query gives back."""

from collections.abc import Iterable
from dataclasses import dataclass

from executions.queries.errors import QueryError


@dataclass(frozen=True)
class Answer:
    text: str
    count: int


def array_of(json_texts: Iterable[str], most_bytes: int) -> Answer:
    """Gives up early, since nested matches can add up to far more than the document."""
    items = []
    size = 1
    for item in json_texts:
        size += len(item) + 1
        if size > most_bytes:
            raise QueryError(f"The matches are over the result limit of {most_bytes:,} bytes.")
        items.append(item)
    return Answer(f"[{','.join(items)}]", len(items))
