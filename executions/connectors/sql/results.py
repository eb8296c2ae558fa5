"""What a query gives back, as JSON."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal

from executions.connectors.errors import OutboundError
from workflows.definition.values import Json, indented, to_text

# Python reads no longer integer back from JSON.
_MOST_WHOLE_DIGITS = 4300


@dataclass
class Result:
    columns: list[str] | None = None
    """Those of the first result set. None if no statement had one."""
    rows: list[dict[str, Json]] = field(default_factory=list)
    rows_affected: int = 0
    pieces: list[str] = field(default_factory=list, repr=False)

    @property
    def text(self) -> str:
        """The rows as indented JSON."""
        return "[\n" + ",\n".join(self.pieces) + "\n]" if self.pieces else "[]"

    @property
    def first_cell(self) -> str:
        """Empty if there is no row, or it is null."""
        return next((to_text(value) for row in self.rows for value in row.values()), "")


class Collector:
    """Keeps the first result set, and gives up as soon as that is too large."""

    def __init__(self, most_bytes: int, most_rows: int | None) -> None:
        self.result = Result()
        self.most_bytes = most_bytes
        self._most_rows = most_rows
        self._size = 2
        self._is_keeping = False

    @property
    def has_enough(self) -> bool:
        """The caller of a read asked for no more rows than these."""
        return len(self.result.rows) == self._most_rows

    def begin_set(self, names: Iterable[str]) -> None:
        self._is_keeping = self.result.columns is None
        if self._is_keeping:
            self.result.columns = _distinct(names)

    def add(self, rows: Iterable[Sequence[object]]) -> None:
        result = self.result
        for values in rows:
            if not self._is_keeping or self.has_enough:
                return
            cells = dict(zip(result.columns or (), values, strict=True))
            row = {name: to_json(value) for name, value in cells.items()}
            piece = indented([row])[2:-2]
            self._size += len(piece.encode(errors="replace")) + 2
            if self._size > self.most_bytes:
                raise OutboundError(
                    f"The rows are over the result limit of {self.most_bytes / 2**20:g} MiB "
                    f"(NODEPILOT_RESULT_LIMIT_MIB) at row {len(result.rows) + 1:,}. Select less.",
                    "invalid",
                )
            result.rows.append(row)
            result.pieces.append(piece)


def to_json(value: object) -> Json:
    """NaN and the infinities, which JSON lacks, become text."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return to_json(Decimal(repr(value)))
        case Decimal() if value.is_finite():
            if value.adjusted() >= _MOST_WHOLE_DIGITS:
                message = f"A number in the result has more than the limit of {_MOST_WHOLE_DIGITS:,} digits."
                raise OutboundError(f"{message} Cast it to text.", "invalid")
            return int(value) if int(value.as_tuple().exponent) >= 0 else value
        case date() | time():
            return value.isoformat()
        case bytes() | bytearray() | memoryview():
            return base64.b64encode(value).decode()
        case list() | tuple():
            return [to_json(item) for item in value]
        case dict():
            return {key: to_json(item) for key, item in value.items()}
    return str(value)


def _distinct(names: Iterable[str]) -> list[str]:
    """A join often has two columns called id. The second becomes id_2."""
    distinct: dict[str, None] = {}
    for position, given in enumerate(names, 1):
        name = stem = given or f"column{position}"
        number = 1
        while name in distinct:
            number += 1
            name = f"{stem}_{number}"
        distinct[name] = None
    return list(distinct)
