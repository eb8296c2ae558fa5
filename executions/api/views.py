"""The routes that start, read, retry and cancel runs."""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from django.db.models import Q
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions import verbs
from executions.api import representations as shown
from executions.api.inputs import SORT_KEYS, ExecuteBody, ExecutionPageQuery, RetryBody
from executions.models import Execution, ExecutionQuerySet
from executions.states import LIVE
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.inputs import LARGE_BODY_BYTES
from nodepilot.core.api.pages import page_of
from nodepilot.core.errors import NotFound
from workflows.api.access import may_read_configs, rights_of, visible_workflow, workflow_for
from workflows.rights import Level


class Execute(APIView):
    @extend_schema(summary="Start a run", request=ExecuteBody, responses={202: shown.ExecutionSerializer})
    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.RUN, "run this workflow")
        body = ExecuteBody.from_body(request, LARGE_BODY_BYTES)
        run = verbs.start(
            caller(request),
            workflow,
            body["parameters"],
            timeout_seconds=body["timeoutSeconds"],
            draft=bool(body["draft"]),
            debug=bool(body["debug"]),
        )
        return _accepted(run)


class CancelAll(APIView):
    @extend_schema(summary="Cancel all live runs", request=None, responses=shown.CancelledRunsSerializer)
    def post(self, request: Request, id: uuid.UUID) -> Response:
        count = verbs.cancel_all(caller(request), visible_workflow(request, id))
        return Response({"total": count, "signalled": count})


class ExecutionPage(APIView):
    @extend_schema(
        summary="List runs", parameters=[ExecutionPageQuery], responses=shown.ExecutionPageSerializer
    )
    def get(self, request: Request) -> Response:
        query = ExecutionPageQuery.from_query(request)
        runs = _filtered(_visible_runs(request), query)
        show = partial(shown.show_executions, rights_of(request), with_payloads=query["includePayloads"])
        return Response(page_of(runs, query, SORT_KEYS[query["sortBy"]], show))


class ExecutionDetail(APIView):
    @extend_schema(summary="Read a run", responses=shown.ExecutionSerializer)
    def get(self, request: Request, id: uuid.UUID) -> Response:
        return Response(shown.show_execution(rights_of(request), visible_run(request, id).pk))


class Steps(APIView):
    @extend_schema(summary="List a run's steps", responses=shown.StepSerializer(many=True))
    def get(self, request: Request, id: uuid.UUID) -> Response:
        run = visible_run(request, id)
        # The inputs would give away the configs that the definition masks for this caller.
        with_inputs = may_read_configs(rights_of(request), run.workflow)
        return Response(shown.show_steps(run.pk, with_inputs=with_inputs))


class Cancel(APIView):
    @extend_schema(summary="Cancel a run", request=None, responses={204: None})
    def post(self, request: Request, id: uuid.UUID) -> Response:
        verbs.cancel(caller(request), visible_run(request, id))
        return Response(status=204)


class Retry(APIView):
    @extend_schema(
        summary="Start a new run with the same inputs",
        request=RetryBody,
        responses={202: shown.ExecutionSerializer},
    )
    def post(self, request: Request, id: uuid.UUID) -> Response:
        earlier = visible_run(request, id)
        rights_of(request).require(Level.RUN, earlier.workflow, "run this workflow")
        from_failed = bool(RetryBody.from_body(request)["fromFailed"])
        return _accepted(verbs.retry(caller(request), earlier, from_failed=from_failed))


def _accepted(run: Execution) -> Response:
    location = {"Location": reverse("api-execution", args=[run.pk])}
    return Response(shown.show_new_execution(run), status=202, headers=location)


def _visible_runs(request: Request) -> ExecutionQuerySet:
    return Execution.objects.visible_with(rights_of(request))


def visible_run(request: Request, run_id: uuid.UUID) -> Execution:
    """Without its payloads, which can be large and which those who poll do not need twice."""
    payloads = ("inputs_json", "sealed_inputs", "return_json", "sealed_return", "sealed_debugging")
    run = _visible_runs(request).select_related("workflow").defer(*payloads).filter(pk=run_id).first()
    if run is None:
        raise NotFound(f"There is no run {run_id}.")
    return run


def _filtered(runs: ExecutionQuerySet, query: Mapping[str, Any]) -> ExecutionQuerySet:
    runs = runs.filter(parent=query["parentId"]) if query["parentId"] else runs.whole()
    if query["workflowId"]:
        runs = runs.filter(workflow=query["workflowId"])
    if query["status"]:
        runs = runs.filter(status=query["status"])
    if query["activeOnly"]:
        runs = runs.live()
    if query["terminalOnly"]:
        runs = runs.exclude(status__in=LIVE)
    if text := query["search"]:
        matches = Q()
        for column in ("workflow__name", "triggered_by", "error_message", "started_by__username"):
            matches |= Q(**{f"{column}__icontains": text})
        with suppress(ValueError):
            matches |= Q(pk=uuid.UUID(text))
        runs = runs.filter(matches)
    return runs
