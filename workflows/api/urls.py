from django.urls import path

import nodepilot.core.api.converters  # noqa: F401
from workflows.api import views
from workflows.api.globals import GlobalDetail, Globals

urlpatterns = [
    path("workflows", views.Workflows.as_view()),
    path("workflows/paged", views.WorkflowPage.as_view()),
    path("workflows/names", views.WorkflowNames.as_view()),
    path("workflows/import", views.Import.as_view()),
    path("workflows/by-name/<path:name>", views.WorkflowByName.as_view()),
    path("workflows/<guid:id>", views.WorkflowDetail.as_view()),
    path("workflows/<guid:id>/lock", views.Lock.as_view()),
    path("workflows/<guid:id>/unlock", views.Unlock.as_view()),
    path("workflows/<guid:id>/force-unlock", views.Unlock.as_view(force=True)),
    path("workflows/<guid:id>/publish", views.Publish.as_view()),
    path("workflows/<guid:id>/enable", views.Enable.as_view()),
    path("workflows/<guid:id>/disable", views.Disable.as_view()),
    path("workflows/<guid:id>/concurrency-limit", views.ConcurrencyLimit.as_view()),
    path("global-variables", Globals.as_view()),
    path("global-variables/<guid:id>", GlobalDetail.as_view()),
]
