from django.urls import path

from executions.api import views
from executions.debugging import api as debugging
from executions.rehearsals import api as rehearsals

urlpatterns = [
    path("workflows/<guid:id>/execute", views.Execute.as_view()),
    path("workflows/<guid:id>/cancel-all", views.CancelAll.as_view()),
    path("executions", views.ExecutionPage.as_view()),
    path("executions/<guid:id>", views.ExecutionDetail.as_view(), name="api-execution"),
    path("executions/<guid:id>/steps", views.Steps.as_view()),
    path("executions/<guid:id>/cancel", views.Cancel.as_view()),
    path("executions/<guid:id>/retry", views.Retry.as_view()),
    path("executions/<guid:id>/resume", debugging.Resume.as_view()),
    path("executions/<guid:id>/paused-steps", debugging.PausedSteps.as_view()),
    path("workflows/<guid:id>/steps/<path:step>/test", debugging.StepTest.as_view()),
    path("workflows/<guid:id>/rehearse", rehearsals.Rehearse.as_view()),
]
