from django.urls import path

import nodepilot.core.api.converters  # noqa: F401
from workflows.api.data import calendars, connections
from workflows.api.grants import Grants
from workflows.models.connection import Connection

urlpatterns = [
    path("connections", connections.Connections.as_view()),
    path("connections/<guid:id>", connections.ConnectionDetail.as_view(), name="api-connection"),
    path("connections/<guid:id>/test", connections.TryDatabase.as_view()),
    path("connections/<guid:id>/grants", Grants.as_view(model=Connection)),
    path("calendars", calendars.Calendars.as_view()),
    path("calendars/<guid:id>", calendars.CalendarDetail.as_view(), name="api-calendar"),
    path("calendars/<guid:id>/days-off", calendars.DaysOff.as_view()),
]
