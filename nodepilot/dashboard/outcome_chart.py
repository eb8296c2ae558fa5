"""How the runs of the last 24 hours ended, as the measures of a stacked bar chart."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count

from django.db.models import Case, Count, Expression, QuerySet, Value, When
from django.utils import timezone

from executions.models import Execution
from executions.states import RunOutcome

HOURS = 24
# From the bottom up, so that failures share a baseline.
LABELS = {
    RunOutcome.FAILED: "Failed",
    RunOutcome.PARTIAL: "Succeeded in part",
    RunOutcome.CANCELLED: "Cancelled",
    RunOutcome.OK: "Succeeded",
}
_HOUR = timedelta(hours=1)
_BASELINE, _HEIGHT = 140, 120
# One failure among thousands of successes must still show.
_LEAST_HEIGHT = 4


@dataclass(frozen=True)
class Segment:
    outcome: str
    y: int
    height: int


@dataclass(frozen=True)
class Bar:
    index: int
    start: datetime
    counts: dict[str, int]
    """By label."""
    segments: list[Segment]

    @property
    def x(self) -> str:
        return f"{100 * self.index / HOURS:.2f}%"

    @property
    def has_tick(self) -> bool:
        return self.index % 3 == 0


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    totals: list[tuple[str, str, int]]
    """Outcome, label and count."""
    grid: list[tuple[int, int]]
    """Each line's y and value."""

    @property
    def total(self) -> int:
        return sum(runs for *_, runs in self.totals)

    @property
    def failed(self) -> int:
        return next(runs for outcome, _, runs in self.totals if outcome == RunOutcome.FAILED)


def chart(runs: QuerySet[Execution], now: datetime) -> Chart:
    # Hours begin by the local clock, but are counted in UTC, where none is skipped or repeated.
    this_hour = timezone.localtime(now).replace(minute=0, second=0, microsecond=0).astimezone(UTC)
    starts = [this_hour - _HOUR * back for back in reversed(range(HOURS))]
    ended = runs.filter(outcome__in=list(LABELS), completed_at__range=(starts[0], now + _HOUR))
    hours = [Counter[str]() for _ in starts]
    by_hour = ended.annotate(hour=_index_among(starts, 0, HOURS)).values_list("hour", "outcome")
    for hour, outcome, runs_ended in by_hour.annotate(Count("outcome")):
        hours[hour][outcome] = runs_ended
    top = _round_up(max(hour.total() for hour in hours))
    return Chart(
        [
            Bar(index, start, {label: hour[each] for each, label in LABELS.items()}, _stack(hour, top))
            for index, (start, hour) in enumerate(zip(starts, hours, strict=True))
        ],
        [(each, label, sum(hour[each] for hour in hours)) for each, label in LABELS.items()],
        [(_BASELINE - _HEIGHT * half // 2, top * half // 2) for half in range(3)],
    )


def _index_among(starts: list[datetime], low: int, high: int) -> Expression:
    """A binary search in SQL. On SQLite, TruncHour would call back into Python for every row."""
    if high - low == 1:
        return Value(low)
    middle = (low + high) // 2
    earlier = When(completed_at__lt=starts[middle], then=_index_among(starts, low, middle))
    return Case(earlier, default=_index_among(starts, middle, high))


def _round_up(most: int) -> int:
    """To a round number that can be halved."""
    return next(int(top) for power in count() for step in (2, 4, 6, 10) if (top := step * 10**power) >= most)


def _stack(hour: Counter[str], top: int) -> list[Segment]:
    segments, y = [], _BASELINE
    for outcome in filter(hour.get, LABELS):
        height = max(round(_HEIGHT * hour[outcome] / top), _LEAST_HEIGHT)
        y -= height
        segments.append(Segment(outcome, y, height))
    return segments
