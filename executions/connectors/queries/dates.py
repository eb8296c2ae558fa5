"""The date functions that expressions get besides JSONata's own."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import partial
from zoneinfo import ZoneInfo

from executions.connectors.queries.errors import QueryError
from workflows.definition.business_days import BusinessDays
from workflows.definition.problems import shorten
from workflows.definition.values import Json

Moment = str | float


class UnknownCalendar(Exception):
    """Its only argument is the name."""


def zone_called(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise QueryError(f"'{shorten(name)}' is not a time zone such as Europe/Vienna.") from None


@dataclass
class Dates:
    now: datetime
    time_zone: str
    calendar: str
    """The one to use where a function names none. Empty: only Saturday and Sunday are off."""
    calendars: dict[str, BusinessDays] = field(default_factory=lambda: {"": BusinessDays()})

    def functions(self, null: object) -> dict[str, tuple[Callable[..., Json], str]]:
        """By name, each with its JSONata signature. A date that is null or missing gives the same back."""

        def passing_on(required: int, function: Callable[..., Json], *arguments: Json) -> Json:
            for argument in arguments[:required]:
                if argument is None or argument is null:
                    return argument
            return function(*arguments)

        return {
            "addBusinessDays": (partial(passing_on, 2, self._add), "<(snl)(nl)s?:s>"),
            "businessDaysBetween": (partial(passing_on, 2, self._between), "<(snl)(snl)s?:n>"),
            "isBusinessDay": (partial(passing_on, 1, self._is_business_day), "<(snl)s?:b>"),
            "localDate": (partial(passing_on, 1, self._local_date), "<(snl)s?:s>"),
            "today": (lambda zone=None: self._local_date(self._millis(), zone), "<s?:s>"),
            "millis": (self._millis, "<:n>"),
            "now": (self._now, "<s?s?:s>"),
        }

    def _add(self, start: Moment, count: float, calendar: str | None = None) -> str:
        if count != int(count):
            raise QueryError(f"$addBusinessDays takes a whole number of days, not {count}.")
        return self._days(calendar).add(self._day(start), int(count)).isoformat()

    def _between(self, start: Moment, end: Moment, calendar: str | None = None) -> int:
        return self._days(calendar).between(self._day(start), self._day(end))

    def _is_business_day(self, day: Moment, calendar: str | None = None) -> bool:
        return self._days(calendar).is_business_day(self._day(day))

    def _local_date(self, moment: Moment, zone: str | None = None) -> str:
        return self._day(moment, zone).isoformat()

    def _millis(self) -> int:
        return round(self.now.timestamp() * 1000)

    def _now(self, picture: str | None = None, offset: str | None = None) -> str:
        from executions.connectors.queries.jsonata_library import jsonata

        return str(jsonata.Functions.datetime_from_millis(self._millis(), picture, offset))

    def _days(self, name: str | None) -> BusinessDays:
        name = self.calendar if name is None else name
        if name not in self.calendars:
            raise UnknownCalendar(name)
        return self.calendars[name]

    def _day(self, moment: Moment, zone_name: str | None = None) -> date:
        """A time with an offset, or milliseconds, count on the day that they fall on in the zone."""
        zone = zone_called(zone_name or self.time_zone)
        try:
            if not isinstance(moment, str):
                return datetime.fromtimestamp(moment / 1000, zone).date()
            parsed = datetime.fromisoformat(moment.strip())
            return (parsed.astimezone(zone) if parsed.tzinfo else parsed).date()
        except (ValueError, OverflowError, OSError):
            raise QueryError(
                f"'{shorten(moment)}' is not a date such as 2026-12-31, or an ISO 8601 time."
            ) from None
