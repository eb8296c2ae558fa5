"""A schedule as a trigger's settings name it, with the server's time zone and the stored calendars."""

from django.conf import settings

from nodepilot.core.fields import storable
from triggers.schedules.cron import read_cron
from triggers.schedules.schedule import Schedule, read_zone
from workflows.definition.problems import shorten
from workflows.models.calendar import Calendar


def schedule_of(expression: str, zone_name: str, calendar_name: str) -> Schedule:
    """Raises InvalidCron, ValueError for the zone, and LookupError for the calendar."""
    cron, zone = read_cron(expression), read_zone(zone_name.strip() or settings.TIME_ZONE)
    if not calendar_name.strip():
        return Schedule(cron, zone)
    days = Calendar.objects.business_days(storable(calendar_name))
    if days is None:
        raise LookupError(f"There is no calendar '{shorten(calendar_name)}'.")
    return Schedule(cron, zone, lambda day: days.holiday(day) is not None)
