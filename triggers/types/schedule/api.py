"""The route /api/triggers/schedule/next-fires."""

from itertools import islice

from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.fields import Text, Time
from nodepilot.core.api.inputs import Input, invalid
from nodepilot.core.errors import Refusal
from triggers.types.schedule.cron import InvalidCron
from triggers.types.schedule.node import INVALID_CRON
from triggers.types.schedule.times import schedule_of


class NextFiresQuery(Input):
    cron = Text(help_text="Five fields are Unix cron; six or seven are Quartz.")
    count = serializers.IntegerField(default=5, min_value=1, max_value=100)
    timeZone = Text(default="", help_text="Such as Europe/Vienna. The default is the server's.")
    calendar = Text(default="", help_text="Leave out the holidays of this calendar.")
    after = Time(required=False, help_text="The default is now.")


class NextFiresSerializer(serializers.Serializer[object]):
    fires = serializers.ListField(child=Time(), help_text="Fewer than asked for if the schedule ends.")
    summary = serializers.CharField(help_text="The expression in words.")
    timeZone = serializers.CharField(help_text="The zone that applies.")


class NextFires(APIView):
    @extend_schema(
        summary="Show a schedule's next times", parameters=[NextFiresQuery], responses=NextFiresSerializer
    )
    def get(self, request: Request) -> Response:
        asked = NextFiresQuery.from_query(request)
        try:
            schedule = schedule_of(asked["cron"], asked["timeZone"], asked["calendar"])
        except InvalidCron as error:
            raise Refusal(f"This is not a cron expression: {error}.", INVALID_CRON) from None
        except LookupError as error:
            raise invalid("calendar", str(error)) from None
        except ValueError as error:
            raise invalid("timeZone", f"{error}.") from None
        fires = islice(schedule.after(asked.get("after") or timezone.now()), asked["count"])
        shown = {"fires": list(fires), "summary": schedule.cron.in_words(), "timeZone": schedule.zone.key}
        return Response(NextFiresSerializer(shown).data)


urlpatterns = [path("triggers/schedule/next-fires", NextFires.as_view())]
