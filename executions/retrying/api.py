"""The routes that retry a run, and preview that."""

import uuid
from typing import get_args

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.api.representations import ExecutionSerializer
from executions.api.views import accepted, visible_run
from executions.models import Execution
from executions.retrying import verbs
from executions.retrying.plan import Change, Fate, Plan, PlannedStep
from nodepilot.core.api.fields import Choice
from nodepilot.core.api.inputs import Input, invalid
from nodepilot.core.api.views import route
from workflows.api.access import RightsViewSet
from workflows.rights import Level

_VERSIONS = "`latest` is the published version, `draft` the lock owner's, and `same` the earlier run's."


class PreviewQuery(Input):
    version = Choice(get_args(verbs.Version), default="same", help_text=_VERSIONS)


class RetryBody(Input):
    fromFailed = serializers.BooleanField(allow_null=True, default=False, help_text="Keep what succeeded.")
    version = Choice(get_args(verbs.Version), allow_null=True, default=None, help_text=_VERSIONS)
    expectedPlan = serializers.CharField(
        allow_null=True, default=None, help_text="The preview's `plan`. If that no longer holds: 409."
    )
    repeatUnknown = serializers.BooleanField(
        allow_null=True, default=False, help_text="Run steps again that may have had their effect."
    )


class PlannedStepSerializer(serializers.Serializer[PlannedStep]):
    place = serializers.CharField(help_text="The loops and calls that it lies in.")
    stepId = serializers.CharField(source="node_id")
    name = serializers.CharField()
    fate = serializers.ChoiceField(get_args(Fate))
    change = serializers.ChoiceField(get_args(Change))
    note = serializers.CharField()
    count = serializers.IntegerField(help_text="For how many items or calls this holds.")


class RetryPreviewSerializer(serializers.Serializer[Plan]):
    plan = serializers.CharField(source="digest")
    fromVersion = serializers.IntegerField(source="earlier.version.number")
    version = serializers.IntegerField(source="version.number")
    steps = PlannedStepSerializer(many=True)
    obstacles = serializers.ListField(child=serializers.CharField(), help_text="Why it cannot start.")


class Retries(RightsViewSet[Execution]):
    @route(
        "POST {id}/retry",
        "Start a new run with the same inputs",
        ExecutionSerializer,
        body=RetryBody,
        status=202,
    )
    def retry(self, request: Request, id: uuid.UUID) -> Response:
        earlier, body = self._earlier(request, id), RetryBody.from_body(request)
        if body["expectedPlan"] and not body["fromFailed"]:
            raise invalid("expectedPlan", "This needs fromFailed. From the start, every step runs again.")
        run = verbs.retry(
            self.user,
            earlier,
            from_failed=bool(body["fromFailed"]),
            version=body["version"],
            expected_plan=body["expectedPlan"],
            repeat_unknown=bool(body["repeatUnknown"]),
        )
        return accepted(run)

    @route(
        "GET {id}/retry-preview",
        "Show what a retry from the failed steps would keep and run",
        RetryPreviewSerializer,
        query=PreviewQuery,
    )
    def preview(self, request: Request, id: uuid.UUID) -> Response:
        earlier, query = self._earlier(request, id), PreviewQuery.from_query(request)
        return Response(RetryPreviewSerializer(verbs.preview(self.user, earlier, query["version"])).data)

    def _earlier(self, request: Request, run_id: uuid.UUID) -> Execution:
        earlier = visible_run(request, run_id)
        self.rights.require(Level.RUN, earlier.workflow, "run this workflow")
        return earlier
