"""The routes below /api/workflows, except those that start and cancel runs."""

import io
import uuid
from functools import partial

from django.db.models import Q
from django.db.models.functions import Lower
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.verbs import delete_workflow
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, SMALL_BODY_BYTES, read_bytes, read_object
from nodepilot.core.api.pages import page_of
from nodepilot.core.errors import Refusal
from nodepilot.core.roles import require
from workflows.api import inputs
from workflows.api.access import visible_workflow, visible_workflows
from workflows.api.representations import show_workflow, show_workflow_rows
from workflows.models import Workflow
from workflows.portability.bundle import MOST_FILE_BYTES, read_bundle
from workflows.portability.importing import import_workflows
from workflows.verbs import editing, locking, publishing

MOST_UNPAGED_ROWS = 500


class Workflows(APIView):
    def get(self, request: Request) -> Response:
        inputs.FolderQuery.from_query(request)
        ids = visible_workflows(request).order_by("-updated_at", "-pk").values_list("pk", flat=True)
        return Response(show_workflow_rows(caller(request), list(ids[:MOST_UNPAGED_ROWS])))

    def post(self, request: Request) -> Response:
        _require_before_reading(request, "add")
        body = inputs.WorkflowBody.from_body(request, LARGE_BODY_BYTES)
        workflow = editing.create(caller(request), inputs.draft_from(body))
        location = {"Location": f"{request.path}/{workflow.pk}"}
        return Response(show_workflow(caller(request), workflow.pk), status=201, headers=location)


class WorkflowPage(APIView):
    def get(self, request: Request) -> Response:
        query = inputs.WorkflowPageQuery.from_query(request)
        workflows = visible_workflows(request)
        if text := query["search"]:
            workflows = workflows.filter(Q(name__icontains=text) | Q(description__icontains=text))
        show = partial(show_workflow_rows, caller(request))
        return Response(page_of(workflows, query, inputs.SORT_KEYS[query["sortBy"]], show))


class WorkflowNames(APIView):
    def get(self, request: Request) -> Response:
        return Response(list(visible_workflows(request).order_by(Lower("name"), "pk").values("id", "name")))


class WorkflowByName(APIView):
    def get(self, request: Request, name: str) -> Response:
        return _answer_with(request, visible_workflows(request).find(name))


class WorkflowDetail(APIView):
    def get(self, request: Request, id: uuid.UUID) -> Response:
        return _answer_with(request, visible_workflow(request, id))

    def put(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        _require_before_reading(request, "change")
        body = inputs.WorkflowBody.from_body(request, LARGE_BODY_BYTES)
        editing.save(caller(request), workflow, inputs.draft_from(body), based_on=body["version"])
        return Response(status=204)

    def delete(self, request: Request, id: uuid.UUID) -> Response:
        delete_workflow(caller(request), visible_workflow(request, id))
        return Response(status=204)


class Lock(APIView):
    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        locking.lock(caller(request), workflow)
        return _answer_with(request, workflow)


class Unlock(APIView):
    force = False

    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        locking.unlock(caller(request), workflow, force=self.force)
        return _answer_with(request, workflow)


class Publish(APIView):
    """Without a body, it publishes the latest version as it is."""

    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        _require_before_reading(request, "change")
        if given := read_object(request, LARGE_BODY_BYTES):
            body = inputs.WorkflowBody.read(given)
            publishing.publish(caller(request), workflow, inputs.draft_from(body), based_on=body["version"])
        else:
            publishing.publish(caller(request), workflow)
        return _answer_with(request, workflow)


class Enable(APIView):
    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        publishing.enable(caller(request), workflow, version=inputs.VersionBody.from_body(request)["version"])
        return Response(status=204)


class Disable(APIView):
    def post(self, request: Request, id: uuid.UUID) -> Response:
        publishing.disable(caller(request), visible_workflow(request, id))
        return Response(status=204)


class ConcurrencyLimit(APIView):
    def put(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        given = read_object(request, SMALL_BODY_BYTES)
        try:
            body = inputs.ConcurrencyLimitBody.read(given)
        except Refusal as error:
            raise Refusal(f"{error} Null lifts the limit.", "invalid_concurrency_limit") from None
        editing.limit_concurrency(caller(request), workflow, body["maxConcurrentExecutions"], body["onLimit"])
        return Response(status=204)


class Import(APIView):
    def post(self, request: Request) -> Response:
        _require_before_reading(request, "add")
        query = inputs.ImportQuery.from_query(request)
        items = read_bundle(io.BytesIO(read_bytes(request, MOST_FILE_BYTES)), query["name"])
        return Response(import_workflows(caller(request), items).as_json())


def _require_before_reading(request: Request, action: str) -> None:
    """The verb checks too, but only after up to 40 MiB have been parsed and validated."""
    require(caller(request), f"workflows.{action}_workflow", f"{action} workflows")


def _answer_with(request: Request, workflow: Workflow) -> Response:
    return Response(show_workflow(caller(request), workflow.pk))
