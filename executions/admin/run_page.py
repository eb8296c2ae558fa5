"""The page of one run."""

from collections import Counter
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Case, Count, When
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from executions import verbs
from executions.admin.display import RunRow, run_url, status_badge, without_payloads
from executions.admin.excerpts import Excerpt, beginnings
from executions.admin.steps import StepRow, step_rows
from executions.health import SILENT_SECONDS_UNTIL_DEAD, live_clusters
from executions.models import Execution, Step
from executions.states import Status
from nodepilot.core.admin.display import moment
from nodepilot.core.admin.pages import actor_of, refusal_as_message, render_page
from nodepilot.core.models import User

MOST_CHILDREN = 25
MOST_RUN_CHARACTERS = 50_000
MOST_STEP_PAGE_CHARACTERS = 1_000_000
_MOST_OPENED_FAILURES = 5
_RUN_TEXTS = ("error_message", "inputs_json", "return_json")
_RUN_FIELDS = ("mode", "cluster", "worker", "task", "timeout_seconds", "item_index", "version__number")


@require_safe
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    context = _describe(actor_of(request), pk)
    run = context["run"]
    return render_page(request, "admin/executions/execution/page.html", f"{run.workflow}: {run}", **context)


@require_safe
def show_progress(request: HttpRequest, pk: UUID) -> HttpResponse:
    """The part of the page that its script fetches while the run is live."""
    return render(request, "admin/executions/execution/progress.html", _describe(actor_of(request), pk))


@require_safe
def show_step(request: HttpRequest, pk: UUID, position: int) -> HttpResponse:
    actor = actor_of(request)
    run = get_object_or_404(without_payloads(Execution.objects.visible_to(actor)), pk=pk)
    step = Step.objects.filter(execution=run, position=position)
    if not (rows := step_rows(step, MOST_STEP_PAGE_CHARACTERS, with_input=_sees_config(actor))):
        raise Http404
    template = "admin/executions/execution/step.html"
    return render_page(request, template, rows[0].step.name, run=run, row=rows[0])


@require_POST
def cancel(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor = actor_of(request)
    run = get_object_or_404(without_payloads(Execution.objects.visible_to(actor)), pk=pk)
    with refusal_as_message(request):
        verbs.cancel(actor, run)
        if not run.is_live:
            messages.info(request, "The run had ended already.")
    return redirect(run_url(pk))


def _describe(actor: User, pk: UUID) -> dict[str, Any]:
    visible = Execution.objects.visible_to(actor)
    with_texts = without_payloads(visible, *_RUN_FIELDS).annotate(
        **beginnings(_RUN_TEXTS, MOST_RUN_CHARACTERS)
    )
    # The run is read before its steps, so that one that has ended never shows steps that have not.
    run = get_object_or_404(with_texts.select_related("version"), pk=pk)
    steps = _steps_of(run, actor)
    failed = [row for row in steps if row.has_failed]
    return {
        "run": run,
        "summary": RunRow(run),
        "ended": moment(run.completed_at),
        **{field: Excerpt.of(run, field, MOST_RUN_CHARACTERS) for field in _RUN_TEXTS},
        "lacks_worker": run.is_live and not live_clusters().filter(name=run.cluster).exists(),
        "silent_seconds": SILENT_SECONDS_UNTIL_DEAD,
        "parent": without_payloads(visible).filter(pk=run.parent_id).first() if run.parent_id else None,
        "steps": steps,
        "step_counts": _tally(Counter(row.step.status for row in steps)),
        "first_failures": failed[:_MOST_OPENED_FAILURES],
        **_describe_children(run, actor),
    }


def _steps_of(run: Execution, actor: User) -> list[StepRow]:
    steps = Step.objects.filter(execution=run)
    # The more steps, the less of each; a step's own page has the rest.
    most = min(max(200_000 // max(steps.count(), 1), 200), 10_000)
    return step_rows(steps, most, with_input=_sees_config(actor))


def _describe_children(run: Execution, actor: User) -> dict[str, Any]:
    children = Execution.objects.visible_to(actor).filter(parent=run)
    counts = Counter(dict(children.order_by().values_list("status").annotate(Count("pk"))))
    failed_first = Case(When(status=Status.FAILED, then=0), default=1)
    ordered = without_payloads(children).order_by(failed_first, "parent_position", "item_index", "created_at")
    return {
        "children": [RunRow(child) for child in ordered[:MOST_CHILDREN]] if counts else [],
        "child_total": counts.total(),
        "child_counts": _tally(counts),
    }


def _tally(counts: Counter[str]) -> list[tuple[str, str, int]]:
    return [(status, status_badge(status), counts[status]) for status in Status if counts[status]]


def _sees_config(actor: User) -> bool:
    return actor.has_perm("workflows.change_workflow")
