"""The route that rehearses a workflow."""

import uuid

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.api.inputs import NamedValues
from executions.rehearsals import verbs
from executions.rehearsals.scenario import read_scenarios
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


class RehearsedStepSerializer(serializers.Serializer[None]):
    place = serializers.CharField()
    name = serializers.CharField()
    statuses = serializers.ListField(child=serializers.CharField())
    detail = serializers.CharField()


class RehearsalSerializer(serializers.Serializer[None]):
    name = serializers.CharField()
    passed = serializers.BooleanField()
    outcome = serializers.CharField(allow_null=True)
    errorMessage = serializers.CharField(allow_null=True)
    endsAt = serializers.ListField(child=serializers.CharField())
    neverReached = serializers.ListField(child=serializers.CharField())
    brokenTemplates = serializers.ListField(child=serializers.CharField())
    unmetExpectations = serializers.ListField(child=serializers.CharField())
    returnData = serializers.DictField(child=serializers.CharField(), allow_null=True)
    result = NamedValues(allow_null=True, help_text="The return data, typed.")
    notRun = serializers.CharField(allow_null=True)
    steps = RehearsedStepSerializer(many=True)


class RehearsalsSerializer(serializers.Serializer[None]):
    workflow = serializers.CharField()
    failed = serializers.IntegerField()
    madeUp = serializers.ListField(child=serializers.CharField())
    scenarios = RehearsalSerializer(many=True)


class Rehearsals(ViewSet[Workflow]):
    @route("POST {id}/rehearse", "Rehearse the latest version", RehearsalsSerializer, body=RehearseBody)
    def rehearse(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "rehearse this workflow")
        given = RehearseBody.from_body(request, LARGE_BODY_BYTES)["scenarios"]
        scenarios = None if given is None else read_scenarios(compact(given))
        return Response(verbs.rehearse_latest(self.user, workflow, scenarios).as_json())
