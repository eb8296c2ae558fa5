"""The routes below /api/calendars."""

import uuid

from django.urls import reverse
from django.utils import timezone
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import AnyJson, Text, TextOrNull
from nodepilot.core.api.inputs import Input, renaming_fields
from nodepilot.core.roles import require
from workflows.definition.business_days import YEARS
from workflows.models.calendar import Calendar, usual_weekend
from workflows.resources.api.views import one_of
from workflows.resources.calendars.verbs import delete_calendar, save_calendar, visible_calendars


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


class CalendarSerializer(serializers.Serializer[Calendar]):
    id = serializers.UUIDField()
    name = serializers.CharField()
    description = TextOrNull()
    country = TextOrNull()
    subdivision = TextOrNull()
    weekendDays = serializers.ListField(source="weekend_days", child=serializers.IntegerField())
    ownDates = serializers.DictField(source="own_dates", child=serializers.CharField(allow_blank=True))


class YearQuery(Input):
    year = serializers.IntegerField(
        min_value=YEARS[0], max_value=YEARS[-1], required=False, help_text="Default: this year."
    )


class DayOffSerializer(serializers.Serializer[None]):
    date = serializers.DateField()
    name = serializers.CharField()
    isOwn = serializers.BooleanField()


_shown = CalendarSerializer().to_representation


class Calendars(APIView):
    @extend_schema(summary="List calendars", responses=CalendarSerializer(many=True))
    def get(self, request: Request) -> Response:
        return Response([_shown(each) for each in visible_calendars(caller(request))])

    @extend_schema(summary="Add a calendar", request=CalendarBody, responses={201: CalendarSerializer})
    def post(self, request: Request) -> Response:
        calendar = _saved(request, Calendar(), "add")
        return Response(
            _shown(calendar), 201, headers={"Location": reverse("api-calendar", args=[calendar.pk])}
        )


class CalendarDetail(APIView):
    @extend_schema(summary="Read a calendar", responses=CalendarSerializer)
    def get(self, request: Request, id: uuid.UUID) -> Response:
        return Response(_shown(_find(request, id)))

    @extend_schema(summary="Change a calendar", request=CalendarBody, responses={204: None})
    def put(self, request: Request, id: uuid.UUID) -> Response:
        _saved(request, _find(request, id), "change")
        return Response(status=204)

    @extend_schema(summary="Delete a calendar", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        delete_calendar(caller(request), _find(request, id))
        return Response(status=204)


class DaysOff(APIView):
    @extend_schema(
        summary="List a year's holidays and own dates",
        parameters=[YearQuery],
        responses=DayOffSerializer(many=True),
    )
    def get(self, request: Request, id: uuid.UUID) -> Response:
        days = _find(request, id).business_days()
        year = YearQuery.from_query(request).get("year", timezone.localdate().year)
        return Response(
            [
                {"date": day.isoformat(), "name": name, "isOwn": day in days.own_dates}
                for day, name in days.holidays_in(year).items()
            ]
        )


def _find(request: Request, pk: uuid.UUID) -> Calendar:
    return one_of(visible_calendars(caller(request)), pk)


def _saved(request: Request, calendar: Calendar, action: str) -> Calendar:
    require(caller(request), f"workflows.{action}_calendar", f"{action} calendars")
    body = CalendarBody.from_body(request)
    for name in ("name", "description", "country", "subdivision"):
        setattr(calendar, name, body[name] or "")
    calendar.weekend_days, calendar.own_dates = body["weekendDays"], body["ownDates"]
    with renaming_fields({"weekend_days": "weekendDays", "own_dates": "ownDates"}):
        save_calendar(caller(request), calendar)
    return calendar
