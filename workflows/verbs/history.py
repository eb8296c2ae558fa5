"""Going back to an earlier version, and copying a workflow."""

from django.db import transaction

from nodepilot.core import audit
from nodepilot.core.errors import Forbidden, NotFound, Refusal
from nodepilot.core.models import User
from workflows.models import Workflow
from workflows.models.workflow import MOST_NAME_CHARACTERS
from workflows.rights import Level, Rights
from workflows.verbs.editing import Draft, create, limit_concurrency, save
from workflows.verbs.locking import hold_for_editing

_COPY = " (Copy)"


@transaction.atomic
def roll_back(
    actor: User | None, workflow: Workflow, number: int, reason: str = "", *, based_on: int | None = None
) -> None:
    """Save an earlier version again as the latest. Like any save, it runs only once it is published."""
    hold_for_editing(actor, workflow)
    version = workflow.versions.filter(number=number).first()
    if version is None:
        raise NotFound(f"There is no version {number}.")
    if version == workflow.latest:
        raise Refusal(f"Version {number} is the latest one already.")
    note = f"Rolled back to version {number}" + (f": {reason}" if reason else "")
    save(
        actor, workflow, Draft(version.name, version.definition, version.description, note), based_on=based_on
    )
    audit.record(actor, "workflow.rollback", workflow, note)


@transaction.atomic
def duplicate(actor: User | None, workflow: Workflow) -> Workflow:
    """A disabled copy of the latest version, in the same folder and without its grants."""
    rights = Rights(actor)
    rights.require(Level.EDIT, workflow, "copy this workflow")
    if rights.level_at(workflow.folder_id) < Level.EDIT:
        raise Forbidden("You are not allowed to add workflows to this workflow's folder.")
    latest = workflow.latest
    name = latest.name[: MOST_NAME_CHARACTERS - len(_COPY)] + _COPY
    draft = Draft(name, latest.definition, latest.description, f"Copied from {latest}")
    copy = create(actor, draft, locked=False, folder=workflow.folder)
    if workflow.max_concurrent_executions:
        limit_concurrency(actor, copy, workflow.max_concurrent_executions, workflow.on_limit)
    return copy
