"""The routes that list, edit and publish workflows."""

import uuid
from functools import partial
from operator import itemgetter

from django.db.models import Q
from django.db.models.functions import Lower
from django.urls import reverse
from rest_framework.request import Request
from rest_framework.response import Response

from nodepilot.core.api.inputs import LARGE_BODY_BYTES, SMALL_BODY_BYTES, read_object
from nodepilot.core.api.pages import page_of
from nodepilot.core.api.views import ViewSet, describe, route
from nodepilot.core.errors import Refusal
from workflows.api import inputs
from workflows.api import representations as shown
from workflows.api.access import (
    editable,
    folder_to_add_to,
    require_edits_some_folder,
    rights_of,
    visible_workflow,
    visible_workflows,
    workflow_for,
    workflow_named,
)
from workflows.api.inputs import FolderQuery, WorkflowBody, WorkflowPageQuery
from workflows.api.representations import WorkflowRowSerializer, WorkflowSerializer
from workflows.dependencies.api import ForceQuery, is_forced
from workflows.models import Workflow
from workflows.models.workflow import WorkflowQuerySet, draft_or_published
from workflows.rights import Level
from workflows.verbs import editing, folders, locking, publishing


class Workflows(ViewSet[Workflow]):
    """`executions` serves these routes, after adding those that need runs, such as deleting."""

    @describe(
        "List all workflows, the last changed first", WorkflowRowSerializer(many=True), query=FolderQuery
    )
    def list(self, request: Request) -> Response:
        workflows = _listed(request, FolderQuery.from_query(request)["folderId"])
        ids = workflows.order_by("-updated_at", "-pk").values_list("pk", flat=True)
        return Response(shown.show_workflow_rows(rights_of(request), list(ids)))

    @route("GET paged", "List workflows in pages", shown.WorkflowPageSerializer, query=WorkflowPageQuery)
    def paged(self, request: Request) -> Response:
        query = WorkflowPageQuery.from_query(request)
        workflows = _listed(request, query["folderId"])
        if text := query["search"]:
            workflows = workflows.filter(Q(known_name__icontains=text) | Q(known_description__icontains=text))
        show = partial(shown.show_workflow_rows, rights_of(request))
        return Response(page_of(workflows, query, inputs.SORT_KEYS[query["sortBy"]], show))

    @route("GET names", "List all names", shown.WorkflowNameSerializer(many=True))
    def names(self, request: Request) -> Response:
        known_name = draft_or_published("name", editable(request))
        rows = visible_workflows(request).order_by(Lower(known_name), "pk").values_list("pk", known_name)
        return Response([{"id": pk, "name": name} for pk, name in rows])

    @route("GET by-name/<path:name>", "Read a workflow by its name", WorkflowSerializer)
    def by_name(self, request: Request, name: str) -> Response:
        return answer_with(request, workflow_named(request, name))

    @describe("Read a workflow", WorkflowSerializer)
    def retrieve(self, request: Request, id: uuid.UUID) -> Response:
        return answer_with(request, visible_workflow(request, id))

    @describe(
        "Create a workflow, disabled and locked by you",
        WorkflowSerializer,
        body=inputs.NewWorkflowBody,
        status=201,
    )
    def create(self, request: Request) -> Response:
        require_edits_some_folder(request, "add workflows")
        body = inputs.NewWorkflowBody.from_body(request, LARGE_BODY_BYTES)
        folder = folder_to_add_to(request, body["folderId"])
        return _created(request, editing.create(self.user, inputs.draft_from(body), folder=folder))

    @describe("Save a new version", body=WorkflowBody)
    def update(self, request: Request, id: uuid.UUID) -> None:
        workflow = workflow_for(request, id, Level.EDIT, "edit this workflow")
        body = WorkflowBody.from_body(request, LARGE_BODY_BYTES)
        editing.save(self.user, workflow, inputs.draft_from(body), based_on=body["version"])

    @route("POST {id}/duplicate", "Copy a workflow", WorkflowSerializer, status=201)
    def duplicate(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "copy this workflow")
        return _created(request, editing.duplicate(self.user, workflow))

    @route("PUT {id}/folder", "Move a workflow to a folder", body=inputs.MoveBody)
    def move(self, request: Request, id: uuid.UUID) -> None:
        workflow = workflow_for(request, id, Level.MANAGE, "move this workflow")
        folder = folder_to_add_to(request, inputs.MoveBody.from_body(request)["folderId"])
        folders.move_workflow(self.user, workflow, folder)

    @route("POST {id}/lock", "Take the edit lock", WorkflowSerializer)
    def lock(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        locking.lock(self.user, workflow)
        return answer_with(request, workflow)

    @route("POST {id}/unlock", "Give up the edit lock", WorkflowSerializer)
    def unlock(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        locking.unlock(self.user, workflow)
        return answer_with(request, workflow)

    @route("POST {id}/force-unlock", "Break the edit lock", WorkflowSerializer, body=inputs.BreakLockBody)
    def force_unlock(self, request: Request, id: uuid.UUID) -> Response:
        workflow = workflow_for(request, id, Level.MANAGE, "break another user's lock")
        locking.break_lock(self.user, workflow, inputs.BreakLockBody.from_body(request)["checkedOutByUserId"])
        return answer_with(request, workflow)

    @route(
        "POST {id}/publish",
        "Save, make live and unlock",
        WorkflowSerializer,
        body=WorkflowBody,
        query=ForceQuery,
    )
    def publish(self, request: Request, id: uuid.UUID) -> Response:
        """Without a body, or with only a version, it publishes the latest version as it is."""
        workflow = workflow_for(request, id, Level.EDIT, "edit this workflow")
        given = read_object(request, LARGE_BODY_BYTES)
        if {key.lower() for key in given} - {"version", "expectedversion"}:
            body = WorkflowBody.read(given)
            publishing.publish(
                self.user,
                workflow,
                inputs.draft_from(body),
                based_on=body["version"],
                force=is_forced(request),
            )
        else:
            publishing.publish(
                self.user,
                workflow,
                based_on=inputs.VersionBody.read(given)["version"],
                force=is_forced(request),
            )
        return answer_with(request, workflow)

    @route("POST {id}/enable", "Make the latest version live", body=inputs.VersionBody, query=ForceQuery)
    def enable(self, request: Request, id: uuid.UUID) -> None:
        workflow = workflow_for(request, id, Level.EDIT, "enable this workflow")
        publishing.enable(
            self.user,
            workflow,
            version=inputs.VersionBody.from_body(request)["version"],
            force=is_forced(request),
        )

    @route("POST {id}/disable", "Stop new runs")
    def disable(self, request: Request, id: uuid.UUID) -> None:
        publishing.disable(self.user, visible_workflow(request, id))

    @route("PUT {id}/concurrency-limit", "Limit how many run at once", body=inputs.ConcurrencyLimitBody)
    def limit(self, request: Request, id: uuid.UUID) -> None:
        workflow = workflow_for(request, id, Level.EDIT, "edit this workflow")
        given = read_object(request, SMALL_BODY_BYTES)
        try:
            body = inputs.ConcurrencyLimitBody.read(given)
        except Refusal as error:
            raise Refusal(f"{error} Null lifts the limit.", "invalid_concurrency_limit") from None
        limits = itemgetter("maxConcurrentExecutions", "onLimit")
        expected = limits(body["expected"]) if body["expected"] else None
        editing.limit_concurrency(self.user, workflow, *limits(body), expected=expected)


def answer_with(request: Request, workflow: Workflow) -> Response:
    return Response(shown.show_workflow(rights_of(request), workflow.pk))


def _created(request: Request, workflow: Workflow) -> Response:
    location = {"Location": reverse("workflows-detail", args=[workflow.pk])}
    return Response(shown.show_workflow(rights_of(request), workflow.pk), status=201, headers=location)


def _listed(request: Request, folder_id: uuid.UUID | None) -> WorkflowQuerySet:
    workflows = visible_workflows(request).annotate(known_name=draft_or_published("name", editable(request)))
    workflows = workflows.alias(known_description=draft_or_published("description", editable(request)))
    return workflows.filter(folder=folder_id) if folder_id else workflows
