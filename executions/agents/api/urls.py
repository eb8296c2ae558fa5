from django.urls import path

from executions.agents.api import views

urlpatterns = [
    path("agents/runs", views.AgentRuns.as_view()),
    path("agents/runs/<guid:id>/events", views.AgentEvents.as_view()),
]
