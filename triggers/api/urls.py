from django.urls import path

from triggers.api import external

urlpatterns = [
    # A workflow's name may hold slashes.
    path("trigger/<path:workflow>", external.Trigger.as_view()),
]
