"""/api/alerts/incidents and /api/alerts/deliveries."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import F, QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.alerts import verbs
from executions.alerts.access import shown_detail, visible_deliveries, visible_incidents
from executions.models.alerts import AlertDelivery, AlertIncident, AlertRule
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Choice, Guid, TextOrNull, Time
from nodepilot.core.api.pages import PageQuery, PageSerializer, page_of
from nodepilot.core.errors import NotFound
from workflows.api.access import rights_of


class _HistoryQuery(PageQuery):
    pageSize = serializers.IntegerField(min_value=1, default=50)
    ruleId = Guid(default=None)


class AlertIncidentQuery(_HistoryQuery):
    state = Choice(["open", "closed"], default=None)
    workflowId = Guid(default=None)


class AlertDeliveryQuery(_HistoryQuery):
    state = Choice(AlertDelivery.State.values, default=None)
    incidentId = Guid(default=None)


class AlertIncidentSerializer(serializers.Serializer[AlertIncident]):
    id = serializers.UUIDField()
    ruleId = serializers.UUIDField(source="rule_id")
    condition = Choice(AlertRule.Condition.values, source="rule.condition")
    workflowId = serializers.UUIDField(source="workflow_id", allow_null=True)
    executionId = serializers.UUIDField(source="run_id", allow_null=True)
    summary = serializers.CharField()
    detail = serializers.SerializerMethodField()
    openedAt = Time(source="opened_at")
    closedAt = Time(source="closed_at", allow_null=True)
    resolution = TextOrNull()

    def get_detail(self, incident: AlertIncident) -> str | None:
        return shown_detail(self.context["rights"], incident) or None


class AlertDeliverySerializer(serializers.Serializer[AlertDelivery]):
    id = serializers.UUIDField()
    ruleId = serializers.UUIDField(source="rule_id")
    incidentId = serializers.UUIDField(source="incident_id", allow_null=True)
    event = Choice(AlertDelivery.Event.values)
    channel = Choice(AlertDelivery.Channel.values)
    email = TextOrNull()
    state = Choice(AlertDelivery.State.values)
    attempts = serializers.IntegerField()
    error = TextOrNull()
    executionId = serializers.UUIDField(source="run_id", allow_null=True)
    createdAt = Time(source="created_at")
    nextAttemptAt = Time(source="due_at", allow_null=True)
    sentAt = Time(source="sent_at", allow_null=True)


class AlertIncidentPageSerializer(PageSerializer):
    items = AlertIncidentSerializer(many=True)


class AlertDeliveryPageSerializer(PageSerializer):
    items = AlertDeliverySerializer(many=True)


class Incidents(APIView):
    @extend_schema(
        summary="List incidents", parameters=[AlertIncidentQuery], responses=AlertIncidentPageSerializer
    )
    def get(self, request: Request) -> Response:
        query, rights = AlertIncidentQuery.from_query(request), rights_of(request)
        filters = {
            "workflow": query["workflowId"],
            "closed_at__isnull": query["state"] and query["state"] == "open",
            "summary__icontains": query["search"] or None,
        }
        rows = visible_incidents(rights).select_related("rule", "workflow")
        return _page(rows, query, filters, "opened_at", AlertIncidentSerializer(context={"rights": rights}))


class Deliveries(APIView):
    @extend_schema(
        summary="List the deliveries of alerts",
        parameters=[AlertDeliveryQuery],
        responses=AlertDeliveryPageSerializer,
    )
    def get(self, request: Request) -> Response:
        query = AlertDeliveryQuery.from_query(request)
        filters = {
            "incident": query["incidentId"],
            "state": query["state"],
            "email__icontains": query["search"] or None,
        }
        return _page(
            visible_deliveries(rights_of(request)), query, filters, "created_at", AlertDeliverySerializer()
        )


class SendAgain(APIView):
    @extend_schema(summary="Try a failed delivery again now", request=None, responses={204: None})
    def post(self, request: Request, id: uuid.UUID) -> Response:
        delivery = visible_deliveries(rights_of(request)).filter(pk=id).first()
        if delivery is None:
            raise NotFound(f"There is no alert delivery {id}.")
        verbs.send_again(caller(request), delivery)
        return Response(status=204)


def _page(
    rows: QuerySet[Any],
    query: Mapping[str, Any],
    filters: dict[str, Any],
    sort_key: str,
    shape: serializers.Serializer[Any],
) -> Response:
    def show(ids: Sequence[uuid.UUID]) -> list[dict[str, Any]]:
        found = rows.in_bulk(ids)
        return [shape.to_representation(found[pk]) for pk in ids if pk in found]

    given = {
        name: value for name, value in (filters | {"rule": query["ruleId"]}).items() if value is not None
    }
    return Response(page_of(rows.filter(**given), query, F(sort_key), show))
