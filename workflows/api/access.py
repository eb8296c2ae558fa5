"""Finds what a request names, as far as the caller may see it. The verbs have the last word on writes."""

import uuid
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet
from rest_framework.request import Request

from nodepilot.core.api.authentication import caller
from nodepilot.core.api.inputs import invalid
from nodepilot.core.api.views import M, ViewSet, one_of
from nodepilot.core.errors import Forbidden, NotFound
from nodepilot.core.quick_sql import columns_of, compiled, instance_of
from workflows.models import Folder, Workflow
from workflows.models.folder import ROOT_FOLDER_ID
from workflows.models.workflow import WorkflowQuerySet
from workflows.rights import Level, Rights


def rights_of(request: Request) -> Rights:
    """Read once for each request."""
    rights: Rights = request.META.setdefault("nodepilot.rights", Rights(caller(request)))
    return rights


class RightsViewSet(ViewSet[M]):
    """Its serializers find the caller's rights in their context."""

    @cached_property
    def rights(self) -> Rights:
        return rights_of(self.request)

    def get_serializer_context(self) -> dict[str, Any]:
        return {"rights": self.rights}


def may_read_configs(rights: Rights, workflow: Workflow) -> bool:
    """Scripts and URLs can hold secrets."""
    return rights.level(workflow) >= Level.EDIT


def visible_workflows(request: Request) -> WorkflowQuerySet:
    return Workflow.objects.filter(rights_of(request).workflow_filter())


def editable(request: Request) -> Q:
    """Selects the workflows that the caller knows by their draft's name, since that is what they save."""
    return rights_of(request).workflow_filter(Level.EDIT)


def workflow_named(request: Request, name: str) -> Workflow:
    return visible_workflows(request).find(name, drafts=editable(request))


def visible_workflow(request: Request, workflow_id: uuid.UUID) -> Workflow:
    for row in _workflow(workflow_id):
        if rights_of(request).holds(Level.VIEW, workflow := instance_of(Workflow, row)):
            return workflow
    raise NotFound(f"There is no workflow {workflow_id}.")


@compiled
def _workflow(workflow_id: uuid.UUID) -> QuerySet[Workflow, Any]:
    return Workflow.objects.filter(pk=workflow_id).values_list(*columns_of(Workflow))


def workflow_for(request: Request, workflow_id: uuid.UUID, level: Level, doing: str) -> Workflow:
    """The verb checks too, but only after up to 40 MiB have been parsed and validated."""
    workflow = visible_workflow(request, workflow_id)
    rights_of(request).require(level, workflow, doing)
    return workflow


def visible_folder(request: Request, folder_id: uuid.UUID) -> Folder:
    return one_of(rights_of(request).folders(), folder_id)


def require_edits_some_folder(request: Request, doing: str) -> None:
    """All that can be checked before the body has said which folder it means."""
    if not rights_of(request).folders(Level.EDIT).exists():
        raise Forbidden(f"You are not allowed to {doing}.")


def folder_to_add_to(request: Request, folder_id: uuid.UUID | None, key: str = "folderId") -> Folder:
    """No id means the root, which is no secret even to those who have no right on it."""
    rights, folder_id = rights_of(request), folder_id or ROOT_FOLDER_ID
    level = rights.level_at(folder_id)
    if folder_id not in rights.tree.folders or (level is Level.NONE and folder_id != ROOT_FOLDER_ID):
        raise invalid(key, "There is no such folder.")
    if level < Level.EDIT:
        raise Forbidden(f"You are not allowed to add to the folder {folder_path(rights, folder_id)}.")
    return rights.tree.folders[folder_id]


def folder_path(rights: Rights, folder_id: uuid.UUID) -> str:
    """One '…' stands for all the folders on the way that the caller may not see."""
    below_root = rights.tree.lineage(folder_id)[:-1]
    names = [folder.name for folder in below_root if rights.level(folder) >= Level.VIEW]
    if len(names) < len(below_root):
        names.append("…")
    return "/" + "/".join(reversed(names))
