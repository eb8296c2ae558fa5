"""The buttons that act on a workflow at once. Each leads back to its page."""

from collections.abc import Callable, Iterable
from functools import wraps
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from nodepilot.core.admin.pages import View, actor_of, refusal_as_message, render_page, way_back
from nodepilot.core.errors import Refusal
from nodepilot.core.models import User
from workflows.admin.access import visible_workflow
from workflows.admin.state import publish_latest, shown_version, switch_on, workflow_url
from workflows.dependencies.admin import is_confirmed, section_of
from workflows.dependencies.guard import InUse
from workflows.models import Workflow
from workflows.rights import Level
from workflows.verbs import locking, publishing

_MOST_REFUSALS_SHOWN = 10

_Act = Callable[[HttpRequest, Workflow], str | HttpResponse]
"""Returns what to tell the user, or a page that asks them first."""


def button(level: Level, doing: str) -> Callable[[_Act], View]:
    def decorate(act: _Act) -> View:
        @require_POST
        @wraps(act)
        def view(request: HttpRequest, pk: UUID) -> HttpResponse:
            workflow = visible_workflow(request, pk, level, doing)
            with refusal_as_message(request):
                if isinstance(answer := act(request, workflow), HttpResponse):
                    return answer
                messages.success(request, answer)
            return redirect(workflow_url(workflow))

        return view

    return decorate


@button(Level.EDIT, "publish this workflow")
def publish(request: HttpRequest, workflow: Workflow) -> str | HttpResponse:
    shown = shown_version(request)
    # Whoever held the lock when the page was shown still needs it.
    verb = publishing.publish if request.POST.get("holder") else publish_latest
    try:
        verb(actor_of(request), workflow, based_on=shown, force=is_confirmed(request))
    except InUse as refusal:
        return render_page(
            request,
            "admin/workflows/workflow/publish.html",
            f"Publish '{workflow}'?",
            back=way_back(workflow, "Publish"),
            lead=refusal.lead,
            used_by=section_of(refusal.users),
            version=shown,
        )
    return f"Version {shown} is published and ready to run."


@button(Level.EDIT, "enable this workflow")
def enable(request: HttpRequest, workflow: Workflow) -> str:
    switch_on(actor_of(request), workflow)
    return "The workflow is enabled and ready to run."


@button(Level.EDIT, "disable this workflow")
def disable(request: HttpRequest, workflow: Workflow) -> str:
    publishing.disable(actor_of(request), workflow)
    return "The workflow is disabled. Runs that have started carry on."


@button(Level.EDIT, "edit this workflow")
def unlock(request: HttpRequest, workflow: Workflow) -> str:
    locking.unlock(actor_of(request), workflow)
    return "The workflow is unlocked, so others can edit it."


@button(Level.MANAGE, "break another user's lock")
def break_lock(request: HttpRequest, workflow: Workflow) -> str:
    try:
        holder_id = UUID(request.POST.get("holder", ""))
    except ValueError:
        raise Refusal("Reload the page, then try again.") from None
    locking.break_lock(actor_of(request), workflow, holder_id)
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
        except Refusal as refusal:
            named = f"'{workflow.name}'" in str(refusal)
            refusals.append(str(refusal) if named else f"'{workflow.name}': {refusal}")
    if switched:
        messages.success(request, f"{done} {switched} workflow{pluralize(switched)}.")
    for text in refusals[:_MOST_REFUSALS_SHOWN]:
        messages.error(request, text)
    if len(refusals) > _MOST_REFUSALS_SHOWN:
        messages.error(request, f"And {len(refusals) - _MOST_REFUSALS_SHOWN} more were refused.")
