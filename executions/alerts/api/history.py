"""/api/alerts/incidents and /api/alerts/deliveries."""

import uuid
from typing import Any

from django.db.models import Q
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.alerts import verbs
from executions.alerts.access import shown_detail, visible_deliveries, visible_incidents
from executions.models.alerts import AlertDelivery, AlertIncident, AlertRule
from nodepilot.core.api.fields import Choice, Guid, Time
from nodepilot.core.api.pages import PageQuery, PageSerializer
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import describe, one_of, route
from workflows.api.access import RightsViewSet


class _HistoryQuery(PageQuery):
    ruleId = Guid(default=None)


class AlertIncidentQuery(_HistoryQuery):
    state = Choice(["open", "closed"], default=None)
    workflowId = Guid(default=None)


class AlertDeliveryQuery(_HistoryQuery):
    state = Choice(AlertDelivery.State.values, default=None)
    incidentId = Guid(default=None)


class AlertIncidentSerializer(ModelSerializer[AlertIncident]):
    condition = Choice(AlertRule.Condition.values, source="rule.condition")
    executionId = serializers.UUIDField(source="run_id", allow_null=True)
    detail = serializers.SerializerMethodField()

    class Meta:
        model = AlertIncident
        fields = ["id", "ruleId", "workflowId", "summary", "openedAt", "closedAt", "resolution"]

    def get_detail(self, incident: AlertIncident) -> str | None:
        return shown_detail(self.context["rights"], incident) or None


class AlertDeliverySerializer(ModelSerializer[AlertDelivery]):
    executionId = serializers.UUIDField(source="run_id", allow_null=True)
    nextAttemptAt = Time(source="due_at", allow_null=True)

    class Meta:
        model = AlertDelivery
        fields = [
            *("id", "ruleId", "incidentId", "event", "channel", "email"),
            *("state", "attempts", "error", "createdAt", "sentAt"),
        ]


class AlertIncidentPageSerializer(PageSerializer):
    items = AlertIncidentSerializer(many=True)


class AlertDeliveryPageSerializer(PageSerializer):
    items = AlertDeliverySerializer(many=True)


class Incidents(RightsViewSet[AlertIncident]):
    serializer_class = AlertIncidentSerializer

    @describe("List incidents", AlertIncidentPageSerializer, query=AlertIncidentQuery)
    def list(self, request: Request) -> Response:
        query = AlertIncidentQuery.from_query(request)
        wanted = _given(
            rule=query["ruleId"],
            workflow=query["workflowId"],
            closed_at__isnull=query["state"] and query["state"] == "open",
            summary__icontains=query["search"] or None,
        )
        incidents = visible_incidents(self.rights).select_related("rule", "workflow")
        return self.page(incidents.filter(wanted), query, "opened_at")


class Deliveries(RightsViewSet[AlertDelivery]):
    serializer_class = AlertDeliverySerializer

    @describe("List the deliveries of alerts", AlertDeliveryPageSerializer, query=AlertDeliveryQuery)
    def list(self, request: Request) -> Response:
        query = AlertDeliveryQuery.from_query(request)
        wanted = _given(
            rule=query["ruleId"],
            incident=query["incidentId"],
            state=query["state"],
            email__icontains=query["search"] or None,
        )
        return self.page(visible_deliveries(self.rights).filter(wanted), query, "created_at")

    @route("POST {id}/resend", "Try a failed delivery again now")
    def resend(self, request: Request, id: uuid.UUID) -> None:
        verbs.send_again(self.user, one_of(visible_deliveries(self.rights), id))


def _given(**lookups: Any) -> Q:
    return Q(**{name: value for name, value in lookups.items() if value is not None})
