"""Deciding which version runs, and whether it does."""

import re

from django.db import transaction
from django.utils import timezone

from nodepilot.core import audit
from nodepilot.core.models import User
from workflows.definition.validation import validate
from workflows.dependencies.guard import keeping_meanings
from workflows.dependencies.index import index_latest
from workflows.models import GlobalVariable, Workflow, WorkflowVersion
from workflows.resources.globals.values import without_filled
from workflows.rights import Level
from workflows.uses import approve
from workflows.verbs.editing import Draft, describe_version, refusal_for, require_latest, save
from workflows.verbs.locking import hold, hold_for_editing, locked_error


@transaction.atomic
def publish(
    actor: User | None,
    workflow: Workflow,
    draft: Draft | None = None,
    *,
    based_on: int | None = None,
    force: bool = False,
) -> None:
    """Save the draft if there is one, make the latest version live, and unlock. All or nothing."""
    if draft:
        save(actor, workflow, draft, based_on=based_on)
    else:
        hold_for_editing(actor, workflow)
        require_latest(workflow, based_on)
    workflow.checked_out_by = workflow.checked_out_at = None
    _make_latest_live(actor, workflow, force)


@transaction.atomic
def enable(
    actor: User | None, workflow: Workflow, *, version: int | None = None, force: bool = False
) -> None:
    """Make the latest version live. Given the published version's number, only switch that back on."""
    hold(actor, workflow, Level.EDIT, "enable this workflow")
    if workflow.published_version and version == workflow.published_version.number:
        workflow.is_enabled = True
        workflow.save()
        audit.record(actor, "workflow.enable", workflow, f"version {version}")
        return
    if workflow.checked_out_by_id:
        raise locked_error(workflow)
    require_latest(workflow, version)
    _make_latest_live(actor, workflow, force)


@transaction.atomic
def disable(actor: User | None, workflow: Workflow) -> None:
    """Ignores locks. Runs that have started carry on."""
    hold(actor, workflow, Level.EDIT, "disable this workflow")
    workflow.is_enabled = False
    workflow.save()
    audit.record(actor, "workflow.disable", workflow)


def require_runnable(version: WorkflowVersion, lead: str) -> None:
    if errors := without_filled(validate(version.definition)).errors:
        raise refusal_for(errors, lead)


def _make_latest_live(actor: User | None, workflow: Workflow, force: bool) -> None:
    version, earlier = workflow.latest, workflow.published_version
    require_runnable(version, f"'{version.name}' cannot be published")
    version.approved_uses = approve(actor, version.graph, f"publish '{version.name}'")
    version.published_at, version.published_by = timezone.now(), actor
    version.known_globals = _globals_named_in(version.definition_json)
    WorkflowVersion.objects.bulk_update(
        [version], ["approved_uses", "known_globals", "published_at", "published_by"]
    )
    with keeping_meanings(actor, workflow, force=force):
        workflow.published_version, workflow.is_enabled = version, True
        workflow.name, workflow.description = version.name, version.description
        workflow.save()
        index_latest(workflow, version.graph)
    detail = describe_version(earlier, version) if earlier else f"version {version.number}"
    audit.record(actor, "workflow.publish", workflow, detail)


def _globals_named_in(text: str) -> list[str]:
    """A script that reads one as $name must fail once it is gone, and not go on with nothing."""
    names = {name.lower() for name in GlobalVariable.objects.values_list("name", flat=True)}
    return sorted(names.intersection(re.findall(r"\w+", text.lower())))
