"""A cron expression in a time zone: the instants at which it is due."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from django.conf import settings

from nodepilot.core.fields import storable
from triggers.types.schedule.cron import Cron, read_cron
from workflows.definition.problems import shorten
from workflows.models.calendar import Calendar

_DAY = timedelta(days=1)
_MINUTE = timedelta(minutes=1)


def read_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"'{shorten(name)}' is not a time zone such as Europe/Vienna") from None


@dataclass(frozen=True)
class Schedule:
    cron: Cron
    zone: ZoneInfo
    is_holiday: Callable[[date], bool] | None = None

    def after(self, moment: datetime) -> Iterator[datetime]:
        """The later instants, in UTC."""
        last = moment.timestamp()
        for _, midnight, minutes in self._days_around(moment):
            for minute in minutes[bisect_right(minutes, last - midnight - 60) :]:
                for second in self.cron.seconds:
                    if midnight + minute + second > last:
                        last = midnight + minute + second
                        yield datetime.fromtimestamp(last, UTC)

    def next_after(self, moment: datetime) -> datetime | None:
        return next(self.after(moment), None)

    def count(self, start: datetime, end: datetime) -> int:
        """The instants after `start` and up to `end`. It costs one step a day, however many there are."""
        total, last_day = 0, end.astimezone(self.zone).date()
        for day, midnight, minutes in self._days_around(start):
            if day > last_day:
                break
            total += self._passed(minutes, end.timestamp() - midnight)
            total -= self._passed(minutes, start.timestamp() - midnight)
        return max(total, 0)

    def _passed(self, minutes: Sequence[int], elapsed: float) -> int:
        begun = bisect_right(minutes, elapsed)
        seconds = self.cron.seconds
        return begun and (begun - 1) * len(seconds) + bisect_right(seconds, elapsed - minutes[begun - 1])

    def _days_around(self, moment: datetime) -> Iterator[tuple[date, int, Sequence[int]]]:
        """Each day that is due, its start as a timestamp, and its due minutes as seconds since then."""
        # Where the clocks change at midnight, a time of the day before can still lie ahead.
        for day in self.cron.days_from(moment.astimezone(self.zone).date() - _DAY):
            if self.is_holiday and self.is_holiday(day):
                continue
            start = datetime.combine(day, time(), self.zone)
            midnight = int(start.timestamp())
            minutes = _minutes_of_a_day(self.cron.hours, self.cron.minutes)
            if start.utcoffset() != datetime.combine(day, time(23, 59, fold=1), self.zone).utcoffset():
                walls = (start + timedelta(seconds=minute) for minute in minutes)
                minutes = sorted({instant - midnight for wall in walls for instant in self._instants(wall)})
            yield day, midnight, minutes

    def _instants(self, wall: datetime) -> list[int]:
        """When a time on the wall is due, on a day on which the clocks change."""
        first, second = _both_readings(wall)
        if self.cron.is_interval:
            return [first, second] if first <= second else []
        while first > second:
            wall += _MINUTE
            first, second = _both_readings(wall)
        return [first]


def schedule_of(expression: str, zone_name: str, calendar_name: str) -> Schedule:
    """The schedule that a trigger's settings name, with the server's zone and the stored calendars.

    Raises InvalidCron, ValueError for the zone, and LookupError for the calendar.
    """
    cron, zone = read_cron(expression), read_zone(zone_name.strip() or settings.TIME_ZONE)
    if not calendar_name.strip():
        return Schedule(cron, zone)
    days = Calendar.objects.business_days(storable(calendar_name))
    if days is None:
        raise LookupError(f"There is no calendar '{shorten(calendar_name)}'.")
    return Schedule(cron, zone, lambda day: days.holiday(day) is not None)


def _both_readings(wall: datetime) -> tuple[int, int]:
    """They are in order for a time that happens twice, and reversed for one that the clocks skip."""
    return int(wall.replace(fold=0).timestamp()), int(wall.replace(fold=1).timestamp())


@lru_cache(maxsize=2048)
def _minutes_of_a_day(hours: tuple[int, ...], minutes: tuple[int, ...]) -> Sequence[int]:
    return tuple(hour * 3600 + minute * 60 for hour in hours for minute in minutes)
