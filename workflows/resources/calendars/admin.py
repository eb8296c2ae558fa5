"""Calendars, each with a year at a glance."""

import re
from calendar import Calendar as Months
from calendar import day_name
from datetime import date, timedelta
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils import timezone

from nodepilot.core.admin.display import name_with_aside
from nodepilot.core.admin.fields import LinesField
from workflows.definition.business_days import YEARS, BusinessDays, countries, subdivisions_of
from workflows.models.calendar import Calendar
from workflows.resources.admin import ResourceAdmin, ResourceForm
from workflows.resources.calendars.verbs import MOST_OWN_DATES, read_date

_LINE = re.compile(r"([\d-]+)(?:\s*\.\.\s*([\d-]+))?(?:[\s,;]+(.*))?")


class OwnDatesField(LinesField):
    def prepare_value(self, value: Any) -> Any:
        is_stored = isinstance(value, dict)
        return (
            "\n".join(f"{day} {name}".strip() for day, name in sorted(value.items())) if is_stored else value
        )

    def clean(self, value: Any) -> dict[str, str]:
        dates: dict[str, str] = {}
        for number, line in enumerate(super().clean(value).split("\n"), 1):
            if not line.strip():
                continue
            match = _LINE.fullmatch(line.strip())
            first, last = (read_date(match[1]), read_date(match[2] or match[1])) if match else (None, None)
            if not (match and first and last and first <= last):
                raise forms.ValidationError(f"Line {number} must begin with a date such as 2026-12-24.")
            days = range(min((last - first).days, MOST_OWN_DATES) + 1)
            dates |= {(first + timedelta(offset)).isoformat(): match[3] or "" for offset in days}
            if len(dates) > MOST_OWN_DATES:
                raise forms.ValidationError(f"Line {number} goes over the limit of {MOST_OWN_DATES:,} dates.")
        return dates


class CalendarForm(ResourceForm[Calendar]):
    country = forms.ChoiceField(
        choices=lambda: [("", "None"), *sorted(countries().items(), key=lambda pair: pair[1])],
        required=False,
        help_text="Whose public holidays are days off.",
    )
    weekend_days = forms.TypedMultipleChoiceField(
        label="Weekend",
        choices=list(enumerate(day_name, 1)),
        coerce=int,
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "weekdays"}),
    )
    own_dates = OwnDatesField(
        rows=8,
        code=True,
        required=False,
        help_text="More days off, one a line: 2026-12-24 Christmas Eve, or 2026-08-03..2026-08-14 Shutdown.",
    )

    class Meta:
        model = Calendar
        fields = ("name", "description", "country", "subdivision", "weekend_days", "own_dates")
        labels = {"subdivision": "State or province"}
        help_texts = {"subdivision": "Its code or name, such as BY or Bayern, if it has holidays of its own."}


def _month(days: BusinessDays, year: int, month: int) -> dict[str, Any]:
    weeks = Months().monthdatescalendar(year, month)
    cells = [_cell(days, day) if day.month == month else None for week in weeks for day in week]
    return {"first": date(year, month, 1), "cells": cells}


def _cell(days: BusinessDays, day: date) -> dict[str, Any]:
    name = days.holiday(day)
    kind = "holiday" if name else "" if days.is_business_day(day) else "off"
    return {"number": day.day, "kind": "own" if day in days.own_dates else kind, "name": name}


class CalendarAdmin(ResourceAdmin[Calendar]):
    list_display = ("title", "public_holidays", "weekend", "own_date_count")
    list_display_links = None
    search_fields = ("name", "description")
    form_class = CalendarForm
    introduction = (
        "A calendar says which days are business days: a country's public holidays, plus dates of your own. "
        "Transforms count due dates with it."
    )
    if_deleted = "Steps and schedules that name it will fail."

    def page_context(self, request: HttpRequest, resource: Calendar) -> dict[str, Any]:
        days, asked = resource.business_days(), request.GET.get("year", "")
        is_known = re.fullmatch(r"\d{4}", asked) and int(asked) in YEARS
        year = int(asked) if is_known else timezone.localdate().year
        return {
            "region": self.public_holidays(resource),
            "weekend": self.weekend(resource),
            "year": year,
            "other_years": [each for each in (year - 1, year + 1) if each in YEARS],
            "business_days": days.between(date(year - 1, 12, 31), date(year, 12, 31)),
            "months": [_month(days, year, month) for month in range(1, 13)],
            "days_off": [(day, name, day in days.own_dates) for day, name in days.holidays_in(year).items()],
        }

    @admin.display(description="name", ordering="name")
    def title(self, calendar: Calendar) -> str:
        return name_with_aside(self.url("change", calendar.pk), calendar, calendar.description)

    def public_holidays(self, calendar: Calendar) -> str:
        if not calendar.country:
            return "None"
        names = subdivisions_of(calendar.country).get(calendar.subdivision) if calendar.subdivision else None
        part = names[0] if names else calendar.subdivision
        return ", ".join(filter(None, [countries().get(calendar.country, calendar.country), part]))

    def weekend(self, calendar: Calendar) -> str:
        return ", ".join(day_name[day - 1] for day in calendar.weekend_days) or "None"

    @admin.display(description="own dates")
    def own_date_count(self, calendar: Calendar) -> int:
        return len(calendar.own_dates)
