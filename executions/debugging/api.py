"""The routes for debug runs and step tests."""

import time
import uuid
from typing import get_args

from django.conf import settings
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from executions.api.inputs import NamedValues
from executions.api.representations import as_texts, whole_params
from executions.api.views import visible_run
from executions.debugging import verbs
from executions.debugging.breakpoints import ResumeMode
from executions.models import Execution
from executions.states import Status
from executions.verbs import cancel
from nodepilot.core.api.fields import Choice, Guid
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, Input
from nodepilot.core.api.views import ViewSet, route
from workflows.api.access import rights_of, workflow_for
from workflows.definition.values import parse
from workflows.rights import Level

SECONDS_FOR_A_TEST = 100


class ResumeBody(Input):
    stepId = serializers.CharField(trim_whitespace=False)
    mode = Choice(get_args(ResumeMode), default="continue")
    overrides = NamedValues(allow_null=True, default=None, help_text='Such as `{"check.param.n": 3}`.')


class StepTestBody(Input):
    mockVariables = NamedValues(allow_null=True, default=None, help_text='Such as `{"manual.host": "a"}`.')
    configOverride = NamedValues(
        allow_null=True, default=None, help_text="Replaces the config. Needs the lock."
    )
    executionId = Guid(allow_null=True, default=None, help_text="An earlier run whose data the step reads.")
    scope = serializers.ListField(
        child=serializers.CharField(), allow_null=True, default=None, help_text="The loops around the step."
    )


class StepTestSerializer(serializers.Serializer[None]):
    success = serializers.BooleanField()
    output = serializers.CharField(allow_null=True)
    errorOutput = serializers.CharField(allow_null=True)
    outputParameters = serializers.DictField(child=serializers.CharField())
    params = NamedValues(help_text="Typed and masked, without those in `cutParams`.")
    cutParams = serializers.ListField(child=serializers.CharField())
    durationMs = serializers.FloatField()
    errorMessage = serializers.CharField(allow_null=True)
    executionId = serializers.UUIDField()


class DebugRuns(ViewSet[Execution]):
    @route("POST {id}/resume", "Let a paused step go on", body=ResumeBody)
    def resume(self, request: Request, id: uuid.UUID) -> None:
        run = visible_run(request, id)
        rights_of(request).require(Level.EDIT, run.workflow, "resume this run")
        body = ResumeBody.from_body(request, LARGE_BODY_BYTES)
        verbs.resume(self.user, run, body["stepId"], body["mode"], body["overrides"] or {})

    @route(
        "GET {id}/paused-steps",
        "List a run's paused steps",
        serializers.ListSerializer(child=serializers.CharField()),
    )
    def paused_steps(self, request: Request, id: uuid.UUID) -> Response:
        paused = visible_run(request, id).steps.filter(status=Status.PAUSED)
        return Response(list(paused.values_list("node_id", flat=True)))


class StepTests(ViewSet[Execution]):
    @route("POST {id}/steps/<path:step>/test", "Really run one step", StepTestSerializer, body=StepTestBody)
    def test(self, request: Request, id: uuid.UUID, step: str) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "test a step of this workflow")
        body = StepTestBody.from_body(request, LARGE_BODY_BYTES)
        run = verbs.try_step(
            self.user,
            workflow,
            step,
            loops=body["scope"],
            variables=body["mockVariables"],
            config=body["configOverride"],
            data_from=body["executionId"],
        )
        unfinished = _wait_for(run)
        if run.status == Status.PENDING:
            cancel(self.user, run)
        row = run.steps.filter(node_id=step).first()
        is_success = row is not None and row.status == Status.SUCCEEDED
        error = unfinished or (row and (row.error or row.reason)) or run.error_message
        params, cut = whole_params(row) if row else ({}, [])
        return Response(
            {
                "success": is_success,
                "output": row and row.output,
                "errorOutput": (row and row.error) or None,
                "outputParameters": as_texts(parse((row and row.params_json) or "{}")),
                "params": params,
                "cutParams": cut,
                "durationMs": row.duration.total_seconds() * 1000 if row and row.duration else 0,
                "errorMessage": None if is_success else error,
                "executionId": run.pk,
            }
        )


def _wait_for(run: Execution) -> str:
    """Returns why the run has not ended, if it has not."""
    began = time.monotonic()
    while run.is_live:
        waited = time.monotonic() - began
        if run.status == Status.PENDING and waited >= settings.NODEPILOT_STEP_TEST_PICKUP_SECONDS:
            return f"No worker of the cluster '{run.cluster}' took the test, so it was cancelled."
        if waited >= SECONDS_FOR_A_TEST:
            return f"The step is still going after {SECONDS_FOR_A_TEST} seconds. Follow it as run {run.pk}."
        time.sleep(min(0.02 + waited / 10, 0.5))
        run.refresh_from_db(fields=["status", "error_message"])
    return ""
