from collections.abc import Callable
from functools import cache

from django.db.models import QuerySet

from workflows.definition.catalog import Manner
from workflows.models.calendar import Calendar
from workflows.resources.registry import Kind, Meaning, register


@register
class Calendars(Kind[Calendar]):
    model = Calendar
    name = "calendar"
    by_name = True
    route = "calendars"
    position = 50
    verb = "workflows.resources.calendars.verbs.save_calendar"
    admin = "workflows.resources.calendars.admin.CalendarAdmin"
    api = "workflows.resources.calendars.api.Calendars"

    def name_check(self, visible: QuerySet[Calendar]) -> Callable[[str], bool]:
        """Any step may use any calendar, or a country's code."""
        return cache(lambda name: Calendar.objects.business_days(name) is not None)

    def audited(self, row: Calendar) -> dict[str, object]:
        dates = {f"{day} {name}".strip() for day, name in row.own_dates.items()}
        return super().audited(row) | {"own dates": dates}

    def meaning(self, written: str, manner: Manner) -> Meaning:
        if calendar := self.find(written):
            return Meaning(calendar)
        return Meaning(otherwise="public holidays" if Calendar.objects.business_days(written) else "")

    def detail(self, row: Calendar) -> str:
        return row.description
