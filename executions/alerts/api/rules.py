"""The routes below /api/alerts/rules."""

import uuid
from functools import cached_property

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.alerts import verbs
from executions.alerts.access import Authors, manages_any, visible_rules
from executions.alerts.api.history import AlertDeliverySerializer
from executions.models.alerts import MOST_RUNS_IN_A_ROW, MOST_SECONDS, AlertRule
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Choice, Guid, Text, TextOrNull
from nodepilot.core.api.inputs import Input, invalid, renaming_fields
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import describe, route
from nodepilot.core.errors import Forbidden
from workflows.api.access import RightsViewSet, rights_of

_KEYS = {"webhook_url": "webhookUrl", "webhook_secret": "webhookSecret"}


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
        _save(request, rule)
        return self.created(rule)

    @describe("Read an alert rule", AlertRuleSerializer)
    def retrieve(self, request: Request, id: uuid.UUID) -> Response:
        return self.show(self.get_object())

    @describe("Change an alert rule", body=AlertRuleBody)
    def update(self, request: Request, id: uuid.UUID) -> None:
        _save(request, self.get_object())

    @describe("Delete an alert rule")
    def destroy(self, request: Request, id: uuid.UUID) -> None:
        verbs.delete_rule(self.user, self.get_object())

    @route("POST {id}/test", "Send a test message", AlertDeliverySerializer(many=True), status=202)
    def test(self, request: Request, id: uuid.UUID) -> Response:
        deliveries = verbs.send_test(self.user, self.get_object())
        return Response(AlertDeliverySerializer(deliveries, many=True).data, status=202)


def _save(request: Request, rule: AlertRule) -> None:
    body, rights = AlertRuleBody.from_body(request), rights_of(request)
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
    with renaming_fields(_KEYS):
        verbs.save_rule(caller(request), rule, body["webhookUrl"], body["webhookSecret"])
