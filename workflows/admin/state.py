"""A workflow's state in words, and the one switch that turns it on."""

from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html_join

from nodepilot.core.admin.display import badge, enabled_badge
from nodepilot.core.errors import Refusal
from nodepilot.core.models import User
from workflows.models import Workflow
from workflows.published import Summary
from workflows.verbs import publishing


def workflow_url(workflow: Workflow, page: str = "change") -> str:
    return reverse(f"admin:workflows_workflow_{page}", args=[workflow.pk])


def state_badges(workflow: Workflow, problems: Summary | None = None) -> str:
    if workflow.published_version_id is None:
        badges = [badge("Not published", "off")]
    else:
        badges = [enabled_badge(workflow.is_enabled)]
        if problems:
            badges.append(badge(f"Published with {problems}", "bad" if problems.errors else "warning"))
        if workflow.published_version_id != workflow.latest_version_id:
            badges.append(badge("Unpublished changes", "warning"))
    if workflow.checked_out_by:
        badges.append(badge(f"Locked by {workflow.checked_out_by.username}", "note"))
    return format_html_join(" ", "{}", [(each,) for each in badges])


def is_free_for(actor: User, workflow: Workflow) -> bool:
    """Nobody else holds its lock."""
    return workflow.checked_out_by_id in (None, actor.pk)


def shown_version(request: HttpRequest) -> int:
    """The version that was the latest on the page whose button was pressed."""
    try:
        return int(request.POST["version"])
    except (KeyError, ValueError):
        raise Refusal("Reload the page, then try again.") from None


def switch_on(actor: User, workflow: Workflow) -> None:
    """Bring back the published version, and leave any draft alone. Only if there is none, publish."""
    if workflow.published_version:
        publishing.enable(actor, workflow, version=workflow.published_version.number)
    else:
        publish_latest(actor, workflow)


def publish_latest(
    actor: User, workflow: Workflow, based_on: int | None = None, *, force: bool = False
) -> None:
    """For the lock's owner, and for anyone if there is no lock."""
    if workflow.checked_out_by_id == actor.pk:
        publishing.publish(actor, workflow, based_on=based_on, force=force)
    else:
        publishing.enable(actor, workflow, version=based_on, force=force)
