"""Which workflows the caller sees, and what they may do with one. The verbs have the last word."""

import uuid

from rest_framework.request import Request

from nodepilot.core.api.authentication import caller
from nodepilot.core.errors import NotFound
from nodepilot.core.models import User
from workflows.models import Workflow
from workflows.models.workflow import WorkflowQuerySet


def visible_workflows(request: Request) -> WorkflowQuerySet:
    return Workflow.objects.visible_to(caller(request))


def visible_workflow(request: Request, workflow_id: uuid.UUID) -> Workflow:
    """One that the caller may not see does not exist for them."""
    workflow = visible_workflows(request).filter(pk=workflow_id).first()
    if workflow is None:
        raise NotFound(f"There is no workflow {workflow_id}.")
    return workflow


def can_edit(user: User) -> bool:
    """Only those who can edit may read configs, since scripts and URLs can hold secrets."""
    return user.has_perm("workflows.change_workflow")


def capabilities(user: User) -> dict[str, bool]:
    return {
        "canRead": user.has_perm("workflows.view_workflow"),
        "canRun": user.has_perm("workflows.run_workflow"),
        "canEdit": can_edit(user),
        "canDelete": user.has_perm("workflows.delete_workflow"),
        "canAdmin": user.has_perm("workflows.delete_workflow"),
    }
