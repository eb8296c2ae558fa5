"""The routes that start, read and cancel runs."""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from django.db.models import F, Q
from django.urls import reverse
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions import verbs
from executions.api.inputs import SORT_KEYS, ExecuteBody, ExecutionPageQuery
from executions.api.representations import show_execution, show_executions, show_new_execution, show_steps
from executions.models import Execution, ExecutionQuerySet
from executions.states import LIVE
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.inputs import LARGE_BODY_BYTES
from nodepilot.core.api.pages import page_of
from nodepilot.core.errors import NotFound
from nodepilot.core.roles import require
from workflows.api.access import can_edit, visible_workflow


class Execute(APIView):
    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        # The verb checks too, but only after a large body has been parsed.
        require(caller(request), "workflows.run_workflow", "run workflows")
        body = ExecuteBody.from_body(request, LARGE_BODY_BYTES)
        run = verbs.start(
            caller(request),
            workflow,
            body["parameters"],
            timeout_seconds=body["timeoutSeconds"],
            draft=bool(body["draft"]),
        )
        location = {"Location": reverse("api-execution", args=[run.pk])}
        return Response(show_new_execution(run), status=202, headers=location)


class CancelAll(APIView):
    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        # With no live run, no verb would be there to refuse.
        require(caller(request), "workflows.run_workflow", "cancel runs")
        # Queued runs go first, or each slot that is freed would start one of them.
        live = workflow.executions.filter(status__in=LIVE).order_by(F("admitted_at").desc(nulls_first=True))
        runs = list(live.only("workflow"))
        for run in runs:
            verbs.cancel(caller(request), run)
        return Response({"total": len(runs), "signalled": len(runs)})


class ExecutionPage(APIView):
    def get(self, request: Request) -> Response:
        query = ExecutionPageQuery.from_query(request)
        runs = _filtered(Execution.objects.visible_to(caller(request)), query)
        show = partial(show_executions, with_payloads=query["includePayloads"])
        return Response(page_of(runs, query, SORT_KEYS[query["sortBy"]], show))


class ExecutionDetail(APIView):
    def get(self, request: Request, id: uuid.UUID) -> Response:
        return Response(show_execution(_visible_run(request, id).pk))


class Steps(APIView):
    def get(self, request: Request, id: uuid.UUID) -> Response:
        # The inputs would give away the configs that the definition masks for this caller.
        return Response(show_steps(_visible_run(request, id).pk, with_inputs=can_edit(caller(request))))


class Cancel(APIView):
    def post(self, request: Request, id: uuid.UUID) -> Response:
        verbs.cancel(caller(request), _visible_run(request, id))
        return Response(status=204)


def _visible_run(request: Request, run_id: uuid.UUID) -> Execution:
    run = Execution.objects.visible_to(caller(request)).only("workflow").filter(pk=run_id).first()
    if run is None:
        raise NotFound(f"There is no run {run_id}.")
    return run


def _filtered(runs: ExecutionQuerySet, query: Mapping[str, Any]) -> ExecutionQuerySet:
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
