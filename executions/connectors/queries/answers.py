"""What a query gives back."""

from collections.abc import Iterable
from dataclasses import dataclass

from executions.connectors.queries.errors import QueryError
from workflows.definition.values import MISSING, Json, compact, to_text


@dataclass(frozen=True)
class Answer:
    value: Json
    """MISSING if a single match was wanted and there is none."""
    count: int

    @property
    def text(self) -> str:
        return "" if self.value is MISSING else to_text(self.value)


def array_of(matches: Iterable[Json], most_bytes: int) -> Answer:
    """Gives up early, since nested matches can add up to far more than the document."""
    items = []
    size = 1
    for item in matches:
        size += len(compact(item)) + 1
        if size > most_bytes:
            raise QueryError(f"The matches are over the result limit of {most_bytes:,} bytes.")
        items.append(item)
    return Answer(items, len(items))
