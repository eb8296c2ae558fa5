"""The buttons that act on a workflow at once. Each leads back to its page."""

from collections.abc import Callable, Iterable
from functools import wraps
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from nodepilot.core.admin.pages import View, actor_of, refusal_as_message
from nodepilot.core.errors import Forbidden, Refusal
from nodepilot.core.models import User
from workflows.admin.state import publish_latest, switch_on, visible_workflow, workflow_url
from workflows.models import Workflow
from workflows.verbs import locking, publishing

_MOST_REFUSALS_SHOWN = 10


def _button(act: Callable[[HttpRequest, Workflow], str]) -> View:
    """`act` returns what to tell the user."""

    @require_POST
    @wraps(act)
    def view(request: HttpRequest, pk: UUID) -> HttpResponse:
        workflow = visible_workflow(request, pk)
        with refusal_as_message(request):
            messages.success(request, act(request, workflow))
        return redirect(workflow_url(workflow))

    return view


@_button
def publish(request: HttpRequest, workflow: Workflow) -> str:
    try:
        shown = int(request.POST["version"])
    except (KeyError, ValueError):
        raise Refusal("Reload the page, then publish again.") from None
    publish_latest(actor_of(request), workflow, based_on=shown)
    return f"Version {shown} is published and ready to run."


@_button
def enable(request: HttpRequest, workflow: Workflow) -> str:
    switch_on(actor_of(request), workflow)
    return "The workflow is enabled and ready to run."


@_button
def disable(request: HttpRequest, workflow: Workflow) -> str:
    publishing.disable(actor_of(request), workflow)
    return "The workflow is disabled. Runs that have started carry on."


@_button
def unlock(request: HttpRequest, workflow: Workflow) -> str:
    locking.unlock(actor_of(request), workflow)
    return "The workflow is unlocked, so others can edit it."


@_button
def break_lock(request: HttpRequest, workflow: Workflow) -> str:
    locking.unlock(actor_of(request), workflow, force=True)
    return "The lock is broken. Saved drafts are kept."


def switch_each(
    request: HttpRequest, workflows: Iterable[Workflow], verb: Callable[[User, Workflow], None], done: str
) -> None:
    """One workflow that is refused does not hold up the others."""
    switched, refusals = 0, []
    for workflow in workflows:
        try:
            verb(actor_of(request), workflow)
            switched += 1
        except Forbidden:
            raise
        except Refusal as refusal:
            named = f"'{workflow.name}'" in str(refusal)
            refusals.append(str(refusal) if named else f"'{workflow.name}': {refusal}")
    if switched:
        messages.success(request, f"{done} {switched} workflow{pluralize(switched)}.")
    for text in refusals[:_MOST_REFUSALS_SHOWN]:
        messages.error(request, text)
    if len(refusals) > _MOST_REFUSALS_SHOWN:
        messages.error(request, f"And {len(refusals) - _MOST_REFUSALS_SHOWN} more were refused.")
