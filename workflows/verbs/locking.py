"""The edit lock. It never stops the published version from running."""

from uuid import UUID

from django.db import transaction
from django.utils import timezone

from nodepilot.core import audit
from nodepilot.core.errors import Conflict, Locked, NotFound
from nodepilot.core.models import User
from workflows.models import Workflow
from workflows.rights import Level, Rights


@transaction.atomic
def lock(actor: User, workflow: Workflow) -> None:
    hold(actor, workflow, Level.EDIT, "edit this workflow")
    if workflow.checked_out_by_id == actor.pk:
        return
    if workflow.checked_out_by_id:
        held = locked_error(workflow)
        raise Conflict(str(held), **held.extras)
    workflow.checked_out_by, workflow.checked_out_at = actor, timezone.now()
    workflow.save()
    audit.record(actor, "workflow.lock", workflow)


@transaction.atomic
def unlock(actor: User | None, workflow: Workflow) -> None:
    hold_for_editing(actor, workflow)
    audit.record(actor, "workflow.unlock", workflow)
    _release(workflow)


@transaction.atomic
def break_lock(actor: User | None, workflow: Workflow, holder_id: UUID | None = None) -> None:
    """`holder_id` is whose lock the actor means. Without it, anyone's."""
    hold(actor, workflow, Level.MANAGE, "break another user's lock")
    if not workflow.checked_out_by:
        return
    if holder_id not in (None, workflow.checked_out_by_id):
        held = locked_error(workflow)
        raise Conflict(f"The lock has changed hands, so it was not broken. {held}", **held.extras)
    audit.record(actor, "workflow.force-unlock", workflow, f"held by {workflow.checked_out_by.username}")
    _release(workflow)


def _release(workflow: Workflow) -> None:
    workflow.checked_out_by = workflow.checked_out_at = None
    workflow.save()


def hold_row(workflow: Workflow) -> None:
    """Reload the workflow, and keep other writers out until the transaction ends."""
    try:
        workflow.refresh_from_db(from_queryset=Workflow.objects.select_for_update(no_key=True))
    except Workflow.DoesNotExist:
        raise NotFound("This workflow has been deleted.") from None


def hold(actor: User | None, workflow: Workflow, level: Level, doing: str) -> None:
    hold_row(workflow)
    Rights(actor).require(level, workflow, doing)


def hold_for_editing(actor: User | None, workflow: Workflow) -> None:
    """The actor must own the lock. The command line has no lock, so it needs the workflow unlocked."""
    hold(actor, workflow, Level.EDIT, "edit this workflow")
    if workflow.checked_out_by_id != (actor and actor.pk):
        raise locked_error(workflow)


def locked_error(workflow: Workflow) -> Locked:
    if not (workflow.checked_out_by and workflow.checked_out_at):
        return Locked("Lock the workflow before you change it.")
    holder = workflow.checked_out_by.username
    since = timezone.localtime(workflow.checked_out_at)
    return Locked(
        f"{holder} has been editing this workflow since {since:%Y-%m-%d %H:%M}.",
        lockedByUserName=holder,
        lockedAt=workflow.checked_out_at,
    )
