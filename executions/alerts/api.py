"""The routes below /api/alerts: rules, incidents and deliveries."""

import uuid
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.alerts import verbs
from executions.alerts.access import (
    Authors,
    manages_any,
    shown_detail,
    visible_deliveries,
    visible_incidents,
    visible_rules,
)
from executions.models.alerts import MOST_RUNS_IN_A_ROW, MOST_SECONDS, AlertDelivery, AlertIncident, AlertRule
from nodepilot.core.api.fields import Choice, Guid, Text, TextOrNull, Time
from nodepilot.core.api.inputs import Input, invalid, renaming_fields
from nodepilot.core.api.pages import PageQuery, PageSerializer
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import describe, one_of, route
from nodepilot.core.errors import Forbidden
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


class AlertRuleBody(Input):
    """A new rule names either a workflow or a folder, and then stays with it."""

    name = Text()
    workflowId = Guid(allow_null=True, default=None)
    folderId = Guid(allow_null=True, default=None)
    isEnabled = serializers.BooleanField(default=True)
    condition = Choice(AlertRule.Condition.values)
    runs = serializers.IntegerField(min_value=1, max_value=MOST_RUNS_IN_A_ROW, default=3)
    seconds = serializers.IntegerField(min_value=0, max_value=MOST_SECONDS, default=0)
    partialIsBad = serializers.BooleanField(default=True)
    emails = serializers.ListField(child=Text(), default=list)
    webhookUrl = Text(allow_null=True, default=None, help_text="Null keeps it, and empty removes it.")
    webhookSecret = Text(allow_null=True, default=None, help_text="32 bytes or more. Null keeps it.")
    notifyWorkflowId = Guid(allow_null=True, default=None)


class AlertRuleSerializer(ModelSerializer[AlertRule]):
    emails = serializers.ListField(child=serializers.CharField())
    suspendedBecause = serializers.SerializerMethodField()
    updatedBy = TextOrNull(source="author_name")

    class Meta:
        model = AlertRule
        fields = [
            *("id", "name", "workflowId", "folderId", "isEnabled", "condition", "runs", "seconds"),
            *("partialIsBad", "webhookHost", "notifyWorkflowId", "updatedAt"),
        ]

    @cached_property
    def _authors(self) -> Authors:
        return Authors()

    def get_suspendedBecause(self, rule: AlertRule) -> str | None:
        return self._authors.objection(rule) or None


class Rules(RightsViewSet[AlertRule]):
    serializer_class = AlertRuleSerializer

    def get_queryset(self) -> QuerySet[AlertRule]:
        return visible_rules(self.rights)

    @describe("List alert rules", AlertRuleSerializer(many=True))
    def list(self, request: Request) -> Response:
        return self.show(self.get_queryset().select_related("author", "workflow", "folder"), many=True)

    @describe("Create an alert rule", AlertRuleSerializer, body=AlertRuleBody, status=201)
    def create(self, request: Request) -> Response:
        if not manages_any(self.rights):
            raise Forbidden("Only someone who manages a workflow or folder can set up alerts for it.")
        rule = AlertRule()
        self._save(rule)
        return self.created(rule)

    @describe("Read an alert rule", AlertRuleSerializer)
    def retrieve(self, request: Request, id: uuid.UUID) -> Response:
        return self.show(self.get_object())

    @describe("Change an alert rule", body=AlertRuleBody)
    def update(self, request: Request, id: uuid.UUID) -> None:
        self._save(self.get_object())

    @describe("Delete an alert rule")
    def destroy(self, request: Request, id: uuid.UUID) -> None:
        verbs.delete_rule(self.user, self.get_object())

    @route("POST {id}/test", "Send a test message", AlertDeliverySerializer(many=True), status=202)
    def test(self, request: Request, id: uuid.UUID) -> Response:
        deliveries = verbs.send_test(self.user, self.get_object())
        return Response(AlertDeliverySerializer(deliveries, many=True).data, status=202)

    def _save(self, rule: AlertRule) -> None:
        body, rights = AlertRuleBody.from_body(self.request), self.rights
        for key, visible in (
            ("workflowId", rights.workflows()),
            ("folderId", rights.folders()),
            ("notifyWorkflowId", rights.workflows()),
        ):
            if body[key] and not visible.filter(pk=body[key]).exists():
                raise invalid(key, f"There is no {visible.model._meta.verbose_name} {body[key]}.")
        if body["workflowId"] or body["folderId"]:
            rule.workflow_id, rule.folder_id = body["workflowId"], body["folderId"]
        rule.name, rule.is_enabled, rule.condition = body["name"], body["isEnabled"], body["condition"]
        rule.runs, rule.seconds, rule.partial_is_bad = body["runs"], body["seconds"], body["partialIsBad"]
        rule.emails, rule.notify_workflow_id = body["emails"], body["notifyWorkflowId"]
        with renaming_fields({"webhook_url": "webhookUrl", "webhook_secret": "webhookSecret"}):
            verbs.save_rule(self.user, rule, body["webhookUrl"], body["webhookSecret"])
