from datetime import date

from django.db import models
from django.db.models.functions import Lower

from workflows.definition.business_days import SATURDAY_AND_SUNDAY, BusinessDays, is_region
from workflows.models.base import NamedModel, NamedQuerySet


def usual_weekend() -> list[int]:
    return sorted(SATURDAY_AND_SUNDAY)


class CalendarQuerySet(NamedQuerySet["Calendar"]):
    def business_days(self, name: str) -> BusinessDays | None:
        """The calendar of that name. Failing that, a code such as AT or DE-BY means its public holidays."""
        if calendar := self.named(name):
            return calendar.business_days()
        country, _, subdivision = name.strip().partition("-")
        return BusinessDays(country, subdivision) if is_region(country, subdivision) else None


class Calendar(NamedModel):
    """Which days are working days: a country's public holidays, plus dates of one's own."""

    name = models.CharField(max_length=200, help_text="Steps and schedules use it by this name.")
    description = models.CharField(max_length=1000, blank=True)
    country = models.CharField(max_length=2, blank=True, help_text="Whose public holidays are days off.")
    subdivision = models.CharField(
        max_length=50, blank=True, help_text="The code of a state or province that has holidays of its own."
    )
    weekend_days = models.JSONField(default=usual_weekend, blank=True, help_text="Monday is 1, Sunday is 7.")
    own_dates = models.JSONField(default=dict, blank=True, help_text="More days off: a name by ISO date.")

    objects = CalendarQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="unique_calendar_name")]

    @property
    def region(self) -> str:
        return "-".join(filter(None, (self.country, self.subdivision)))

    def business_days(self) -> BusinessDays:
        own_dates = {date.fromisoformat(day): name for day, name in self.own_dates.items()}
        return BusinessDays(self.country, self.subdivision, frozenset(self.weekend_days), own_dates)
