"""Counting in working days. Free of Django, and picklable, so that it can be sent to another process."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cache, lru_cache

SATURDAY_AND_SUNDAY = frozenset({6, 7})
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
def regions() -> Mapping[str, list[str]]:
    """The ISO 3166 codes of the countries whose holidays are known, each with those of its subdivisions."""
    import holidays

    return holidays.list_supported_countries(include_aliases=False)


def is_region(country: str, subdivision: str = "") -> bool:
    """Unlike `regions`, this loads the rules of only one country."""
    import holidays
    from holidays.registry import EntityLoader

    if country not in EntityLoader.get_country_codes(include_aliases=False):
        return False
    return not subdivision or subdivision in holidays.country_holidays(country).subdivisions


@lru_cache(maxsize=1024)
def _public_holidays(country: str, subdivision: str, year: int) -> Mapping[date, str]:
    if not country:
        return {}
    import holidays

    # A plain dict, since the library's fills itself on lookups, which threads must not share.
    return dict(holidays.country_holidays(country, subdivision or None, years=year, language="en_US"))
