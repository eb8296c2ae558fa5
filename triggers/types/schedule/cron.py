"""Reads cron expressions: five fields as Unix does, six or seven as Quartz does.

cronsim picks the days. It knows neither Quartz's weekday numbers nor years, `nW`, `L-n` or ranges that
wrap, so those are translated or filtered here.
"""

import re
from calendar import SATURDAY, SUNDAY, monthrange
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from cronsim import CronSim, CronSimError

from workflows.definition.problems import shorten

LAST_YEAR = 2199
_MOST_CHARACTERS = 1000
_TERM = re.compile(r"(?:\*|(?P<first>\w+)(?:-(?P<last>\w+))?)(?:/(?P<step>\d+))?", re.ASCII)
_SHORTHANDS = {
    "@HOURLY": "0 * * * *",
    "@DAILY": "0 0 * * *",
    "@MIDNIGHT": "0 0 * * *",
    "@WEEKLY": "0 0 * * 0",
    "@MONTHLY": "0 0 1 * *",
    "@YEARLY": "0 0 1 1 *",
    "@ANNUALLY": "0 0 1 1 *",
}


class InvalidCron(ValueError):
    """Its message names the field."""


@dataclass(frozen=True)
class _Field:
    name: str
    low: int
    high: int
    words: tuple[str, ...] = ()
    period: int = 0
    """After how many values it repeats, if that is fewer than it has."""

    def values(self, text: str) -> tuple[int, ...]:
        return tuple(sorted({value for term in text.split(",") for value in self._values_of(term)}))

    def number(self, text: str) -> int:
        if text in self.words:
            return self.low + self.words.index(text)
        if not (text.isdecimal() and self.low <= int(text) <= self.high):
            raise InvalidCron(f"the {self.name} '{shorten(text, 20)}' is not from {self.low} to {self.high}")
        return int(text)

    def _values_of(self, term: str) -> list[int]:
        match = _TERM.fullmatch(term)
        if not match or int(match["step"] or 1) == 0:
            raise InvalidCron(f"the {self.name} '{shorten(term, 20)}' is not a value, a range or a step")
        step = int(match["step"] or 1)
        if step > self.high:
            raise InvalidCron(f"the step in the {self.name} '{shorten(term, 20)}' is over {self.high}")
        first = self.number(match["first"]) if match["first"] else self.low
        is_open = match["step"] or not match["first"]
        last = self.number(match["last"]) if match["last"] else self.high if is_open else first
        if first <= last:
            return list(range(first, last + 1, step))
        end = self.low + (self.period or self.high - self.low + 1)
        return [*range(first, end), *range(self.low, last + 1)][::step]


_DAY_NAMES = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_SECOND = _Field("second", 0, 59)
_MINUTE = _Field("minute", 0, 59)
_HOUR = _Field("hour", 0, 23)
_DAY = _Field("day of the month", 1, 31)
_MONTH = _Field("month", 1, 12, _MONTH_NAMES)
_UNIX_WEEKDAY = _Field("weekday", 0, 7, _DAY_NAMES, period=7)
_QUARTZ_WEEKDAY = _Field("weekday", 1, 7, _DAY_NAMES)
_YEAR = _Field("year", 1970, LAST_YEAR)


@dataclass(frozen=True)
class Cron:
    text: str
    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    is_interval: bool
    """It follows real time when the clocks change, instead of naming times of day."""
    _days: str
    _also: Callable[[date], bool] | None
    _years: frozenset[int] | None

    def days_from(self, first: date) -> Iterator[date]:
        last_year = max(self._years) if self._years else LAST_YEAR
        for found in CronSim(self._days, datetime.combine(first, time()) - timedelta(seconds=1)):
            day = found.date()
            if day.year > last_year:
                return
            if (not self._years or day.year in self._years) and (not self._also or self._also(day)):
                yield day

    def in_words(self) -> str:
        from cron_descriptor import ExpressionDescriptor, FormatError, Options

        options = Options(
            use_24hour_time_format=True,
            day_of_week_start_index_zero=len(self.text.split()) == 5,
            locale_code="en_US",
        )
        with suppress(FormatError, ValueError, LookupError):
            return str(ExpressionDescriptor(self.text, options).get_description())
        return self.text


@lru_cache(maxsize=2048)
def read_cron(text: str) -> Cron:
    if len(text) > _MOST_CHARACTERS:
        raise InvalidCron(f"it is over the limit of {_MOST_CHARACTERS:,} characters")
    fields = _SHORTHANDS.get(text.strip().upper(), text.upper()).split()
    if len(fields) not in (5, 6, 7):
        raise InvalidCron(f"it has {len(fields)} field(s), but Unix cron has 5 and Quartz has 6 or 7")
    is_unix = len(fields) == 5
    second, minute, hour, day, month, weekday, year, *_ = [*["0"] * is_unix, *fields, "*"]
    if not is_unix and day == weekday == "?":
        raise InvalidCron("only one of the two day fields can be '?'")
    # Other dialects with seconds number the weekdays differently, so a weekday needs Quartz's mark.
    if not is_unix and day != "?" and weekday not in ("?", "*"):
        raise InvalidCron("with six or seven fields, the day of the month must be '?' if there is a weekday")
    seconds, minutes, hours = _SECOND.values(second), _MINUTE.values(minute), _HOUR.values(hour)
    days, also = _read_days(day.replace("?", "*"))
    weekdays = _read_weekdays(weekday.replace("?", "*"), _UNIX_WEEKDAY if is_unix else _QUARTZ_WEEKDAY)
    if also and weekdays != "*":
        raise InvalidCron(f"the day of the month '{day}' cannot be combined with a weekday")
    day_fields = f"0 0 {days} {_listed(_MONTH.values(month))} {weekdays}"
    try:
        CronSim(day_fields, datetime.min)  # noqa: DTZ901
    except CronSimError:
        raise InvalidCron(f"none of its months has a day {shorten(day, 20)}") from None
    is_interval = len(hours) == 24 or any(re.match(r"\*|\d*/", field) for field in (minute, hour))
    years = None if year in ("*", "?") else frozenset(_YEAR.values(year))
    return Cron(" ".join(fields), seconds, minutes, hours, is_interval, day_fields, also, years)


def _read_days(text: str) -> tuple[str, Callable[[date], bool] | None]:
    """The field for cronsim, and a test for what it cannot express."""
    if match := re.fullmatch(r"L-(\d+)(W?)", text):
        if (before := int(match[1])) > 30:
            raise InvalidCron(f"the day of the month '{shorten(text, 20)}' goes back more than 30 days")
        return "*", lambda day: _is_day(day, _last_day(day) - before, working=bool(match[2]))
    if match := re.fullmatch(r"(\d+)W", text):
        number = _DAY.number(match[1])
        return "*", lambda day: _is_day(day, number, working=True)
    terms = [term if term in ("L", "LW") else _listed(_DAY.values(term)) for term in text.split(",")]
    # A leading star decides whether Unix cron needs both day fields to match, or either.
    return (text if text.startswith("*") else ",".join(terms)), None


def _read_weekdays(text: str, field: _Field) -> str:
    if text == "*":
        return text
    terms = []
    for term in text.split(","):
        if match := re.fullmatch(r"(\w+?)(L|#[1-5])", term):
            terms.append(f"{field.number(match[1]) - field.low}{match[2]}")
        else:
            values = field.values("SAT" if term == "L" else term)
            terms.append(term if term.startswith("*") else _listed(tuple(v - field.low for v in values)))
    return ",".join(terms)


def _is_day(day: date, number: int, *, working: bool) -> bool:
    """With `working`, whether it is the nearest Monday to Friday within the month."""
    if not 1 <= number <= _last_day(day):
        return False
    weekday = day.replace(day=number).weekday()
    if working and weekday == SATURDAY:
        number += 2 if number == 1 else -1
    elif working and weekday == SUNDAY:
        number += -2 if number == _last_day(day) else 1
    return day.day == number


def _last_day(day: date) -> int:
    return monthrange(day.year, day.month)[1]


def _listed(values: tuple[int, ...]) -> str:
    return ",".join(map(str, values))
