"""The route that rehearses a workflow."""

import uuid

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.api.inputs import NamedValues
from executions.rehearsals import verbs
from executions.rehearsals.report import Rehearsal, RehearsedStep, Report
from executions.rehearsals.scenario import read_scenarios
from nodepilot.core.api.fields import TextOrNull
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, Input
from nodepilot.core.api.views import ViewSet, route
from workflows.api.access import workflow_for
from workflows.definition.values import compact
from workflows.models import Workflow
from workflows.rights import Level


class RehearseBody(Input):
    scenarios = serializers.ListField(
        child=NamedValues(),
        allow_null=True,
        default=None,
        help_text="Play only these, instead of the automatic and the saved ones.",
    )


class RehearsedStepSerializer(serializers.Serializer[RehearsedStep]):
    place = serializers.CharField()
    name = serializers.CharField(source="label")
    statuses = serializers.ListField(child=serializers.CharField())
    detail = serializers.CharField()


class RehearsalSerializer(serializers.Serializer[Rehearsal]):
    name = serializers.CharField()
    passed = serializers.BooleanField()
    outcome = TextOrNull()
    errorMessage = TextOrNull(source="message")
    endsAt = serializers.ListField(child=serializers.CharField(), source="ends_at")
    neverReached = serializers.ListField(child=serializers.CharField(), source="places_never_reached")
    brokenTemplates = serializers.ListField(child=serializers.CharField(), source="broken_templates")
    unmetExpectations = serializers.ListField(child=serializers.CharField(), source="unmet")
    returnData = serializers.DictField(child=serializers.CharField(), source="return_texts", allow_null=True)
    result = NamedValues(source="return_data", allow_null=True, help_text="The return data, typed.")
    notRun = TextOrNull(source="not_run")
    steps = RehearsedStepSerializer(many=True)


class RehearsalsSerializer(serializers.Serializer[Report]):
    workflow = serializers.CharField()
    failed = serializers.IntegerField()
    madeUp = serializers.ListField(child=serializers.CharField(), source="made_up")
    scenarios = RehearsalSerializer(many=True, source="rehearsals")


class Rehearsals(ViewSet[Workflow]):
    @route("POST {id}/rehearse", "Rehearse the latest version", RehearsalsSerializer, body=RehearseBody)
    def rehearse(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "rehearse this workflow")
        given = RehearseBody.from_body(request, LARGE_BODY_BYTES)["scenarios"]
        scenarios = None if given is None else read_scenarios(compact(given))
        return Response(RehearsalsSerializer(verbs.rehearse_latest(self.user, workflow, scenarios)).data)
