"""The routes below /api/alerts/rules."""

import uuid
from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.alerts import verbs
from executions.alerts.access import Authors, manages_any, visible_rules
from executions.alerts.api.history import AlertDeliverySerializer
from executions.models.alerts import MOST_RUNS_IN_A_ROW, MOST_SECONDS, AlertRule
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Choice, Guid, Text, TextOrNull, Time
from nodepilot.core.api.inputs import Input, invalid, renaming_fields
from nodepilot.core.errors import Forbidden, NotFound
from workflows.api.access import rights_of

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


class AlertRuleSerializer(serializers.Serializer[AlertRule]):
    id = serializers.UUIDField()
    name = serializers.CharField()
    workflowId = serializers.UUIDField(source="workflow_id", allow_null=True)
    folderId = serializers.UUIDField(source="folder_id", allow_null=True)
    isEnabled = serializers.BooleanField(source="is_enabled")
    condition = Choice(AlertRule.Condition.values)
    runs = serializers.IntegerField()
    seconds = serializers.IntegerField()
    partialIsBad = serializers.BooleanField(source="partial_is_bad")
    emails = serializers.ListField(child=serializers.CharField())
    webhookHost = TextOrNull(source="webhook_host")
    notifyWorkflowId = serializers.UUIDField(source="notify_workflow_id", allow_null=True)
    suspendedBecause = serializers.SerializerMethodField()
    updatedAt = Time(source="updated_at")
    updatedBy = TextOrNull(source="author_name")

    def get_suspendedBecause(self, rule: AlertRule) -> str | None:
        authors: Authors = self.context["authors"]
        return authors.objection(rule) or None


class Rules(APIView):
    @extend_schema(summary="List alert rules", responses=AlertRuleSerializer(many=True))
    def get(self, request: Request) -> Response:
        shown = AlertRuleSerializer(context={"authors": Authors()})
        rules = visible_rules(rights_of(request)).select_related("author", "workflow", "folder")
        return Response([shown.to_representation(rule) for rule in rules])

    @extend_schema(
        summary="Create an alert rule", request=AlertRuleBody, responses={201: AlertRuleSerializer}
    )
    def post(self, request: Request) -> Response:
        if not manages_any(rights_of(request)):
            raise Forbidden("Only someone who manages a workflow or folder can set up alerts for it.")
        rule = AlertRule()
        _save(request, rule)
        return Response(
            _show(rule), status=201, headers={"Location": reverse("api-alert-rule", args=[rule.pk])}
        )


class RuleDetail(APIView):
    @extend_schema(summary="Read an alert rule", responses=AlertRuleSerializer)
    def get(self, request: Request, id: uuid.UUID) -> Response:
        return Response(_show(_visible_rule(request, id)))

    @extend_schema(summary="Change an alert rule", request=AlertRuleBody, responses={204: None})
    def put(self, request: Request, id: uuid.UUID) -> Response:
        _save(request, _visible_rule(request, id))
        return Response(status=204)

    @extend_schema(summary="Delete an alert rule", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        verbs.delete_rule(caller(request), _visible_rule(request, id))
        return Response(status=204)


class SendTest(APIView):
    @extend_schema(
        summary="Send a test message", request=None, responses={202: AlertDeliverySerializer(many=True)}
    )
    def post(self, request: Request, id: uuid.UUID) -> Response:
        deliveries = verbs.send_test(caller(request), _visible_rule(request, id))
        return Response([AlertDeliverySerializer(each).data for each in deliveries], status=202)


def _show(rule: AlertRule) -> Any:
    return AlertRuleSerializer(rule, context={"authors": Authors()}).data


def _visible_rule(request: Request, pk: uuid.UUID) -> AlertRule:
    rule = visible_rules(rights_of(request)).filter(pk=pk).first()
    if rule is None:
        raise NotFound(f"There is no alert rule {pk}.")
    return rule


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
