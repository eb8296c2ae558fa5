"""Writing calendars."""

import re
from datetime import date

from django.db import transaction

from nodepilot.core.errors import field_refusal
from nodepilot.core.fields import storable
from nodepilot.core.models import User
from workflows.definition.business_days import is_region, subdivisions_of
from workflows.definition.problems import shorten
from workflows.models.calendar import Calendar
from workflows.resources.verbs import record_saving, require_may_save, save_under_its_name
from workflows.verbs.saving import require_valid, stored_state

MOST_OWN_DATES = 5000
MOST_LABEL_CHARACTERS = 200


@transaction.atomic
def save_calendar(actor: User | None, calendar: Calendar) -> None:
    """Save the calendar's fields as set on it."""
    require_may_save(actor, calendar)
    calendar.name, calendar.country = calendar.name.strip(), calendar.country.strip().upper()
    calendar.weekend_days = _checked_weekend(calendar.weekend_days)
    calendar.own_dates = _checked_dates(calendar.own_dates)
    require_valid(calendar)
    calendar.subdivision = _checked_region(calendar.country, calendar.subdivision.strip())
    stored = stored_state(calendar)
    save_under_its_name(calendar)
    count = len(calendar.own_dates)
    detail = f"{calendar.region or 'no country'}, {count} own date{'' if count == 1 else 's'}"
    record_saving(actor, calendar, stored, detail)


def _checked_region(country: str, subdivision: str) -> str:
    """Returns the subdivision's code, which may also be given by its name."""
    if country and not is_region(country):
        raise field_refusal("country", f"no holidays are known for '{country}'. Use a code such as AT.")
    if not subdivision:
        return ""
    known = subdivisions_of(country) if country else {}
    for code, names in known.items():
        if subdivision.casefold() in map(str.casefold, (code, f"{country}-{code}", *names)):
            return code
    listed = ", ".join(f"{code} ({names[0]})" if names else code for code, names in known.items())
    raise field_refusal(
        "subdivision", f"must be empty, or one of {listed}." if known else "must be empty here."
    )


def _checked_weekend(days: object) -> list[int]:
    if not (isinstance(days, list) and all(type(day) is int and 1 <= day <= 7 for day in days)):
        raise field_refusal("weekend_days", "must be a list of numbers from 1 (Monday) to 7 (Sunday).")
    if len(set(days)) == 7:
        raise field_refusal("weekend_days", "must leave at least one working day.")
    return sorted(set(days))


def _checked_dates(dates: object) -> dict[str, str]:
    if not isinstance(dates, dict) or len(dates) > MOST_OWN_DATES:
        raise field_refusal("own_dates", f"must be at most {MOST_OWN_DATES:,} dates, each with a name.")
    for day, label in dates.items():
        if read_date(day) is None:
            raise field_refusal("own_dates", f"'{shorten(day)}' is not a date such as 2026-12-24.")
        is_text = isinstance(label, str) and storable(label) == label and not re.search(r"[\r\n]", label)
        if not is_text or len(label) > MOST_LABEL_CHARACTERS:
            raise field_refusal(
                "own_dates", f"{day}: a name is one line of at most {MOST_LABEL_CHARACTERS} characters."
            )
    return {day: label.strip() for day, label in sorted(dates.items())}


def read_date(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else None
    except ValueError:
        return None
