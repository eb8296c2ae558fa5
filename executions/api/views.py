"""The routes that read and cancel runs."""

import uuid
from collections.abc import Mapping
from functools import partial
from typing import Any

from django.urls import reverse
from rest_framework.request import Request
from rest_framework.response import Response

from executions import verbs
from executions.api import representations as shown
from executions.api.inputs import SORT_KEYS, ExecutionPageQuery
from executions.models import Execution, ExecutionQuerySet
from executions.search.finding import Search, enough_for
from executions.states import LIVE
from nodepilot.core.api.pages import page_of, page_size, page_with
from nodepilot.core.api.views import describe, one_of, route
from workflows.api.access import RightsViewSet, may_read_configs, rights_of
from workflows.rights import Rights


class Executions(RightsViewSet[Execution]):
    @describe("List runs", shown.ExecutionPageSerializer, query=ExecutionPageQuery)
    def list(self, request: Request) -> Response:
        return Response(_page(self.rights, ExecutionPageQuery.from_query(request)))

    @describe("Read a run", shown.ExecutionSerializer)
    def retrieve(self, request: Request, id: uuid.UUID) -> Response:
        return Response(shown.show_execution(self.rights, visible_run(request, id).pk))

    @route("GET {id}/steps", "List a run's steps", shown.StepSerializer(many=True))
    def steps(self, request: Request, id: uuid.UUID) -> Response:
        run = visible_run(request, id)
        # The inputs would give away the configs that the definition masks for this caller.
        return Response(shown.show_steps(run.pk, with_inputs=may_read_configs(self.rights, run.workflow)))

    @route("POST {id}/cancel", "Cancel a run")
    def cancel(self, request: Request, id: uuid.UUID) -> None:
        verbs.cancel(self.user, visible_run(request, id))


def accepted(run: Execution) -> Response:
    location = {"Location": reverse("executions-detail", args=[run.pk])}
    return Response(shown.show_new_execution(run), status=202, headers=location)


def visible_run(request: Request, run_id: uuid.UUID) -> Execution:
    """Without its payloads, which can be large and which those who poll do not need twice."""
    payloads = ("inputs_json", "sealed_inputs", "return_json", "sealed_return", "sealed_debugging")
    runs = Execution.objects.visible_with(rights_of(request))
    return one_of(runs.select_related("workflow").defer(*payloads), run_id)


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
    return runs


def _page(rights: Rights, query: Mapping[str, Any]) -> dict[str, Any]:
    runs = _filtered(Execution.objects.visible_with(rights), query)
    show = partial(shown.show_executions, rights, with_payloads=query["includePayloads"])
    if query["search"]:
        search = Search(query["search"], rights, query["workflowId"])
        size = page_size(query)
        first, most = (query["page"] - 1) * size, enough_for(query["page"], size)
        if not query["parentId"]:
            found = search.newest(runs, most)
            is_all, is_by_time = len(found) < most, (query["sortBy"], query["sortDir"]) == ("started", "desc")
            if is_by_time and (is_all or (first + size < most and not query["exactTotal"])):
                return page_with(show(found[first : first + size]), query, len(found)) | {
                    "isTotalExact": is_all
                }
            if is_all:
                runs = Execution.objects.filter(pk__in=found)
        runs = runs.filter(search.condition)
    return page_of(runs, query, SORT_KEYS[query["sortBy"]], show) | {"isTotalExact": True}
