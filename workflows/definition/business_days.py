"""Counting in working days. Free of Django, and picklable, so that it can be sent to another process."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache, lru_cache

SATURDAY_AND_SUNDAY = frozenset({6, 7})
YEARS = range(1900, 2101)
"""Those that can be listed. The rules of public holidays end in 2100."""
MOST_DAYS = 36_600
"""How far a calculation may reach: a century."""


@dataclass(frozen=True)
class BusinessDays:
    """Every day that is not on the weekend, a public holiday, or one of `own_dates`."""

    country: str = ""
    subdivision: str = ""
    weekend: frozenset[int] = SATURDAY_AND_SUNDAY
    """ISO weekdays: Monday is 1."""
    own_dates: Mapping[date, str] = field(default_factory=dict)

    def holiday(self, day: date) -> str | None:
        """The name of the public holiday or own date. A plain weekend day has none."""
        if day in self.own_dates:
            return self.own_dates[day] or "Day off"
        return _public_holidays(self.country, self.subdivision, day.year).get(day)

    def is_business_day(self, day: date) -> bool:
        return day.isoweekday() not in self.weekend and self.holiday(day) is None

    def add(self, start: date, count: int) -> date:
        """The `count`th business day after `start`, or before it if negative. 0 is `start` itself."""
        day, left, step = start, abs(count), timedelta(days=1 if count > 0 else -1)
        while left:
            if left > MOST_DAYS or abs((day - start).days) >= MOST_DAYS or day in (date.min, date.max):
                raise ValueError(f"{count:,} business days from {start} is more than a century away.")
            day += step
            left -= self.is_business_day(day)
        return day

    def between(self, start: date, end: date) -> int:
        """The business days after `start`, up to and including `end`. It undoes `add`, also backwards."""
        span = (end - start).days
        if abs(span) > MOST_DAYS:
            raise ValueError(f"{start} and {end} are more than a century apart.")
        sign = 1 if span > 0 else -1
        days = (start + timedelta(days=sign * offset) for offset in range(1, abs(span) + 1))
        return sign * sum(map(self.is_business_day, days))

    def holidays_in(self, year: int) -> dict[date, str]:
        """In order of date, those on a weekend included."""
        own = [day for day in self.own_dates if day.year == year]
        days = sorted({*own, *_public_holidays(self.country, self.subdivision, year)})
        return {day: self.holiday(day) or "" for day in days}


@cache
def countries() -> Mapping[str, str]:
    """The names of those whose holidays are known, by ISO 3166 code."""
    from holidays.registry import COUNTRIES

    return {code: re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name) for name, code, *_ in COUNTRIES.values()}


@cache
def subdivisions_of(country: str) -> Mapping[str, list[str]]:
    """The names of each, by its code."""
    import holidays

    rules = holidays.country_holidays(country)
    aliases = rules.subdivisions_aliases.items()
    return {
        code: sorted((name for name, target in aliases if target == code), key=lambda name: len(name) < 4)
        for code in rules.subdivisions
    }


def is_region(country: str, subdivision: str = "") -> bool:
    return country in countries() and (not subdivision or subdivision in subdivisions_of(country))


@lru_cache(maxsize=1024)
def _public_holidays(country: str, subdivision: str, year: int) -> Mapping[date, str]:
    if not country:
        return {}
    import holidays

    # A plain dict, since the library's fills itself on lookups, which threads must not share.
    return dict(holidays.country_holidays(country, subdivision or None, years=year, language="en_US"))
