"""What a query gives back, as JSON."""

import base64
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from decimal import Decimal

from executions.outbound.errors import OutboundError
from workflows.definition.values import Json, indented, to_text

ROWS_AS_TEXT = 20


@dataclass
class Result:
    columns: list[str] | None = None
    """Those of the first result set. None if no statement had one."""
    rows: list[dict[str, Json]] = field(default_factory=list)
    first_rows_as_text: list[dict[str, str]] = field(default_factory=list)
    """Here a decimal keeps its trailing zeros."""
    rows_affected: int = 0
    pieces: list[str] = field(default_factory=list, repr=False)

    @property
    def text(self) -> str:
        """The rows as indented JSON."""
        return "[\n" + ",\n".join(self.pieces) + "\n]" if self.pieces else "[]"

    @property
    def first_cell(self) -> str:
        """Empty if there is no row, or it is null."""
        return next((text for row in self.first_rows_as_text for text in row.values()), "")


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
            if len(result.rows) < ROWS_AS_TEXT:
                result.first_rows_as_text.append({name: _to_text(value) for name, value in cells.items()})
            result.rows.append(row)
            result.pieces.append(piece)


def to_json(value: object) -> Json:
    """A number that JSON cannot hold exactly becomes text."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else str(Decimal(value))
        case Decimal() if value.is_finite() and value.adjusted() < 100:
            if int(value.as_tuple().exponent) >= 0:
                return int(value)
            return float(value) if Decimal(repr(float(value))) == value else format(value, "f")
        case date() | time():
            return value.isoformat()
        case bytes() | bytearray() | memoryview():
            return base64.b64encode(value).decode()
        case list() | tuple():
            return [to_json(item) for item in value]
        case dict():
            return {key: to_json(item) for key, item in value.items()}
    return str(value)


def _to_text(value: object) -> str:
    return format(value, "f") if isinstance(value, Decimal) else to_text(to_json(value))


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
