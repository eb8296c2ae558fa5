"""The page that shows what a retry would do, and starts just that."""

from typing import cast, get_args
from uuid import UUID

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_http_methods

from executions.admin.display import run_url
from executions.models import Execution
from executions.retrying import verbs
from executions.retrying.plan import Plan
from nodepilot.core.admin.pages import actor_of, refusal_as_message, render_page
from nodepilot.core.errors import Refusal
from nodepilot.core.fields import storable
from workflows.admin.access import rights_of
from workflows.definition.diff import compare
from workflows.portability.masking import NumberingMasker, known_secrets
from workflows.rights import Level

_GROUPS = {"unknown": "Outcome unknown", "kept": "Kept", "runs": "Runs", "removed": "No longer there"}


@require_http_methods(["GET", "HEAD", "POST"])
def retry(request: HttpRequest, pk: UUID) -> HttpResponse:
    run = get_object_or_404(Execution.objects.visible_with(rights_of(request)), pk=pk)
    rights_of(request).require(Level.RUN, run.workflow, "run this workflow")
    if request.method == "POST" and "from_failed" not in request.POST:
        with refusal_as_message(request):
            run = verbs.retry(actor_of(request), run)
        return redirect(run_url(run.pk))
    choices = _choices(request, run)
    asked = request.POST.get("version") or request.GET.get("version") or next(iter(choices), "latest")
    if asked not in get_args(verbs.Version):
        raise Http404
    version = cast(verbs.Version, asked)
    if request.method == "POST" and (started := _start(request, run, version)):
        return redirect(run_url(started))
    plan, refused = None, ""
    try:
        plan = verbs.preview(actor_of(request), run, version)
    except Refusal as refusal:
        refused = str(refusal)
    steps = plan.steps if plan else []
    groups = [(fate, title, [x for x in steps if x.fate == fate]) for fate, title in _GROUPS.items()]
    may_edit = rights_of(request).level(run.workflow) >= Level.EDIT
    return render_page(
        request,
        "admin/executions/execution/retry.html",
        f"Retry {run} of {run.workflow}",
        run=run,
        choices=choices,
        chosen=version,
        plan=plan,
        obstacles=plan.obstacles if plan else [refused],
        groups=[group for group in groups if group[2]],
        changes=_changes(plan) if plan and may_edit and plan.version.pk != run.version_id else "",
    )


def _start(request: HttpRequest, run: Execution, version: verbs.Version) -> UUID | None:
    """The id of the run to show next."""
    try:
        return verbs.retry(
            actor_of(request),
            run,
            from_failed=True,
            version=version,
            expected_plan=request.POST.get("plan", ""),
            repeat_unknown="repeat_unknown" in request.POST,
        ).pk
    except Refusal as refusal:
        if newer := refusal.extras.get("executionId"):
            messages.info(request, "This run was started already, so no second one was.")
        else:
            messages.error(request, str(refusal))
        return UUID(newer) if newer else None


def _choices(request: HttpRequest, run: Execution) -> dict[str, str]:
    """The versions to carry on with, the likeliest first."""
    workflow, choices = run.workflow, {}
    may_edit, published = rights_of(request).level(workflow) >= Level.EDIT, workflow.published_version
    has_lock, was_a_draft = workflow.checked_out_by_id == actor_of(request).pk, verbs.was_a_draft(run)
    if published and workflow.is_enabled:
        choices["latest"] = f"The published version {published.number}"
        if may_edit and not was_a_draft and published.pk != run.version_id:
            choices["same"] = f"The run's own version {run.version.number}"
    if may_edit and has_lock and (workflow.latest != published or not choices):
        draft = {"draft": f"Your draft, version {workflow.latest.number}"}
        choices = draft | choices if was_a_draft else choices | draft
    return choices


def _changes(plan: Plan) -> str:
    definitions = plan.earlier.version.definition, plan.version.definition
    masker = NumberingMasker(known_secrets(), *definitions)
    html = render_to_string("admin/parts/diff.html", {"diff": compare(*map(masker.definition, definitions))})
    # The template has escaped it.
    return mark_safe(storable(html))
