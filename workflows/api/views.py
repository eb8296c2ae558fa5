"""The routes that list, edit and publish workflows."""

import uuid
from functools import partial

from django.db.models import Q
from django.db.models.functions import Lower
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from executions.verbs import delete_workflow
from nodepilot.core.api.authentication import caller
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, SMALL_BODY_BYTES, read_object
from nodepilot.core.api.pages import page_of
from nodepilot.core.errors import Refusal
from workflows.api import inputs
from workflows.api import representations as shown
from workflows.api.access import (
    folder_to_add_to,
    require_edits_some_folder,
    rights_of,
    visible_workflow,
    visible_workflows,
    workflow_for,
)
from workflows.models import Workflow
from workflows.models.workflow import WorkflowQuerySet
from workflows.portability.api.views import Import as Import
from workflows.rights import Level
from workflows.verbs import editing, folders, history, locking, publishing

MOST_UNPAGED_ROWS = 500


class Workflows(APIView):
    @extend_schema(
        summary="List the 500 last changed workflows",
        parameters=[inputs.FolderQuery],
        responses=shown.WorkflowRowSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        workflows = _listed(request, inputs.FolderQuery.from_query(request)["folderId"])
        ids = workflows.order_by("-updated_at", "-pk").values_list("pk", flat=True)
        return Response(shown.show_workflow_rows(rights_of(request), list(ids[:MOST_UNPAGED_ROWS])))

    @extend_schema(
        summary="Create a workflow, disabled and locked by you",
        request=inputs.NewWorkflowBody,
        responses={201: shown.WorkflowSerializer},
    )
    def post(self, request: Request) -> Response:
        require_edits_some_folder(request, "add workflows")
        body = inputs.NewWorkflowBody.from_body(request, LARGE_BODY_BYTES)
        folder = folder_to_add_to(request, body["folderId"])
        return _created(request, editing.create(caller(request), inputs.draft_from(body), folder=folder))


class WorkflowPage(APIView):
    @extend_schema(
        summary="List workflows in pages",
        parameters=[inputs.WorkflowPageQuery],
        responses=shown.WorkflowPageSerializer,
    )
    def get(self, request: Request) -> Response:
        query = inputs.WorkflowPageQuery.from_query(request)
        workflows = _listed(request, query["folderId"])
        if text := query["search"]:
            workflows = workflows.filter(Q(name__icontains=text) | Q(description__icontains=text))
        show = partial(shown.show_workflow_rows, rights_of(request))
        return Response(page_of(workflows, query, inputs.SORT_KEYS[query["sortBy"]], show))


class WorkflowNames(APIView):
    @extend_schema(summary="List all names", responses=shown.WorkflowNameSerializer(many=True))
    def get(self, request: Request) -> Response:
        return Response(list(visible_workflows(request).order_by(Lower("name"), "pk").values("id", "name")))


class WorkflowByName(APIView):
    @extend_schema(summary="Read a workflow by its name", responses=shown.WorkflowSerializer)
    def get(self, request: Request, name: str) -> Response:
        return answer_with(request, visible_workflows(request).find(name))


class WorkflowDetail(APIView):
    @extend_schema(summary="Read a workflow", responses=shown.WorkflowSerializer)
    def get(self, request: Request, id: uuid.UUID) -> Response:
        return answer_with(request, visible_workflow(request, id))

    @extend_schema(summary="Save a new version", request=inputs.WorkflowBody, responses={204: None})
    def put(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "edit this workflow")
        body = inputs.WorkflowBody.from_body(request, LARGE_BODY_BYTES)
        editing.save(caller(request), workflow, inputs.draft_from(body), based_on=body["version"])
        return Response(status=204)

    @extend_schema(summary="Delete a workflow and its runs", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        delete_workflow(caller(request), visible_workflow(request, id))
        return Response(status=204)


class Duplicate(APIView):
    @extend_schema(summary="Copy a workflow", request=None, responses={201: shown.WorkflowSerializer})
    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "copy this workflow")
        return _created(request, history.duplicate(caller(request), workflow))


class Move(APIView):
    @extend_schema(summary="Move a workflow to a folder", request=inputs.MoveBody, responses={204: None})
    def put(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.MANAGE, "move this workflow")
        folder = folder_to_add_to(request, inputs.MoveBody.from_body(request)["folderId"])
        folders.move_workflow(caller(request), workflow, folder)
        return Response(status=204)


class Lock(APIView):
    @extend_schema(summary="Take the edit lock", request=None, responses=shown.WorkflowSerializer)
    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        locking.lock(caller(request), workflow)
        return answer_with(request, workflow)


class Unlock(APIView):
    @extend_schema(summary="Give up the edit lock", request=None, responses=shown.WorkflowSerializer)
    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        locking.unlock(caller(request), workflow)
        return answer_with(request, workflow)


class ForceUnlock(APIView):
    @extend_schema(summary="Break the edit lock", request=None, responses=shown.WorkflowSerializer)
    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        locking.unlock(caller(request), workflow, force=True)
        return answer_with(request, workflow)


class Publish(APIView):
    """Without a body, it publishes the latest version as it is."""

    @extend_schema(
        summary="Save, make live and unlock", request=inputs.WorkflowBody, responses=shown.WorkflowSerializer
    )
    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "edit this workflow")
        if given := read_object(request, LARGE_BODY_BYTES):
            body = inputs.WorkflowBody.read(given)
            publishing.publish(caller(request), workflow, inputs.draft_from(body), based_on=body["version"])
        else:
            publishing.publish(caller(request), workflow)
        return answer_with(request, workflow)


class Enable(APIView):
    @extend_schema(summary="Make the latest version live", request=inputs.VersionBody, responses={204: None})
    def post(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "enable this workflow")
        publishing.enable(caller(request), workflow, version=inputs.VersionBody.from_body(request)["version"])
        return Response(status=204)


class Disable(APIView):
    @extend_schema(summary="Stop new runs", request=None, responses={204: None})
    def post(self, request: Request, id: uuid.UUID) -> Response:
        publishing.disable(caller(request), visible_workflow(request, id))
        return Response(status=204)


class ConcurrencyLimit(APIView):
    @extend_schema(
        summary="Limit how many run at once", request=inputs.ConcurrencyLimitBody, responses={204: None}
    )
    def put(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "edit this workflow")
        given = read_object(request, SMALL_BODY_BYTES)
        try:
            body = inputs.ConcurrencyLimitBody.read(given)
        except Refusal as error:
            raise Refusal(f"{error} Null lifts the limit.", "invalid_concurrency_limit") from None
        editing.limit_concurrency(caller(request), workflow, body["maxConcurrentExecutions"], body["onLimit"])
        return Response(status=204)


def answer_with(request: Request, workflow: Workflow) -> Response:
    return Response(shown.show_workflow(rights_of(request), workflow.pk))


def _created(request: Request, workflow: Workflow) -> Response:
    location = {"Location": reverse("api-workflow", args=[workflow.pk])}
    return Response(shown.show_workflow(rights_of(request), workflow.pk), status=201, headers=location)


def _listed(request: Request, folder_id: uuid.UUID | None) -> WorkflowQuerySet:
    workflows = visible_workflows(request)
    return workflows.filter(folder=folder_id) if folder_id else workflows
