"""The routes below /api/calendars."""

import uuid

from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from nodepilot.core.api.fields import AnyJson, Text
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import route
from workflows.definition.business_days import YEARS
from workflows.models.calendar import Calendar, usual_weekend
from workflows.resources.api.views import FullViewSet


@extend_schema_field({"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 7}})
class Weekdays(AnyJson):
    pass


@extend_schema_field({"type": "object", "additionalProperties": {"type": "string"}})
class NamedDates(AnyJson):
    pass


class CalendarBody(Input):
    name = Text()
    description = Text(allow_null=True, default=None)
    country = Text(allow_null=True, default=None, help_text="An ISO 3166 code, such as AT.")
    subdivision = Text(allow_null=True, default=None, help_text="The code or name of a state or province.")
    weekendDays = Weekdays(default=usual_weekend, help_text="Monday is 1, Sunday is 7.")
    ownDates = NamedDates(default=dict, help_text='Such as {"2026-12-24": "Christmas Eve"}.')


class CalendarSerializer(ModelSerializer[Calendar]):
    weekendDays = serializers.ListField(source="weekend_days", child=serializers.IntegerField())
    ownDates = serializers.DictField(source="own_dates", child=serializers.CharField(allow_blank=True))

    class Meta:
        model = Calendar
        fields = ["id", "name", "description", "country", "subdivision"]


class YearQuery(Input):
    year = serializers.IntegerField(
        min_value=YEARS[0], max_value=YEARS[-1], required=False, help_text="Default: this year."
    )


class DayOffSerializer(serializers.Serializer[None]):
    date = serializers.DateField()
    name = serializers.CharField()
    isOwn = serializers.BooleanField()


class Calendars(FullViewSet[Calendar]):
    serializer_class = CalendarSerializer
    body = CalendarBody

    @route(
        "GET {id}/days-off",
        "List a year's holidays and own dates",
        DayOffSerializer(many=True),
        query=YearQuery,
    )
    def days_off(self, request: Request, id: uuid.UUID) -> Response:
        days = self.get_object().business_days()
        year = YearQuery.from_query(request).get("year", timezone.localdate().year)
        return Response(
            [
                {"date": day.isoformat(), "name": name, "isOwn": day in days.own_dates}
                for day, name in days.holidays_in(year).items()
            ]
        )
