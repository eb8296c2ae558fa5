from django.urls import path

from executions.alerts.api import history, rules

urlpatterns = [
    path("alerts/rules", rules.Rules.as_view()),
    path("alerts/rules/<guid:id>", rules.RuleDetail.as_view(), name="api-alert-rule"),
    path("alerts/rules/<guid:id>/test", rules.SendTest.as_view()),
    path("alerts/incidents", history.Incidents.as_view()),
    path("alerts/deliveries", history.Deliveries.as_view()),
    path("alerts/deliveries/<guid:id>/resend", history.SendAgain.as_view()),
]
