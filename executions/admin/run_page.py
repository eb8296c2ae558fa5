"""The page of one run."""

import re
from collections import Counter
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Case, Count, QuerySet, When
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.html import format_html
from django.views.decorators.http import require_POST, require_safe

from executions import verbs
from executions.admin.display import RunRow, retried_id, run_url, status_badge, without_payloads
from executions.admin.excerpts import Excerpt, beginnings
from executions.admin.steps import StepRow, mark_other_triggers, step_rows
from executions.agents import admin as journals
from executions.cluster.health import SILENT_SECONDS_UNTIL_DEAD, live_clusters
from executions.cluster.shortages import waits_of
from executions.models import Execution, Step
from executions.models.runs import ALL_INPUTS_JSON
from executions.once.verbs import keys_in_the_way
from executions.states import RunOutcome, Status
from nodepilot.core.admin.display import NOTHING, moment
from nodepilot.core.admin.pages import actor_of, refusal_as_message, render_page
from workflows.admin.access import rights_of
from workflows.rights import Level

MOST_CHILDREN = 25
MOST_RUN_CHARACTERS = 50_000
MOST_STEP_PAGE_CHARACTERS = 1_000_000
_MOST_OPENED_FAILURES = 5
_RUN_TEXTS = ("error_message", "inputs_json", "return_json")
_MOST_RETRIES = 10
_RUN_FIELDS = (
    *("mode", "cluster", "worker", "task", "timeout_seconds", "item_index", "resumes_id", "version__number"),
    *(
        "scope",
        "trigger_node",
        "parent_position",
        "workflow__is_enabled",
        "workflow__checked_out_by_id",
        "workflow__latest_version_id",
    ),
)


def visible_runs(request: HttpRequest) -> QuerySet[Execution]:
    return Execution.objects.visible_with(rights_of(request))


@require_safe
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    context = _describe(request, pk)
    run = context["run"]
    return render_page(request, "admin/executions/execution/page.html", f"{run.workflow}: {run}", **context)


@require_safe
def show_progress(request: HttpRequest, pk: UUID) -> HttpResponse:
    """The part of the page that its script fetches while the run is live."""
    return render(request, "admin/executions/execution/progress.html", _describe(request, pk))


@require_safe
def show_step(request: HttpRequest, pk: UUID, position: int) -> HttpResponse:
    run = _find(request, pk)
    step = Step.objects.filter(execution=run, position=position)
    if not (
        rows := step_rows(step, MOST_STEP_PAGE_CHARACTERS, with_input=_level(request, run) >= Level.EDIT)
    ):
        raise Http404
    row, page = rows[0], None
    if row.step.type in journals.AGENT_TYPES:
        shown, page = journals.page_of_step(run, position, request.GET.get("page"))
        row.journals.extend(shown)
    template = "admin/executions/execution/step.html"
    return render_page(request, template, row.step.name, run=run, row=row, journal_page=page)


@require_POST
def cancel(request: HttpRequest, pk: UUID) -> HttpResponse:
    run = _find(request, pk)
    with refusal_as_message(request):
        verbs.cancel(actor_of(request), run)
        if not run.is_live:
            messages.info(request, "The run had ended already.")
    return redirect(run_url(pk))


def _find(request: HttpRequest, pk: UUID) -> Execution:
    return get_object_or_404(without_payloads(visible_runs(request), "workflow__folder_id"), pk=pk)


def _level(request: HttpRequest, run: Execution) -> Level:
    return rights_of(request).level(run.workflow)


def _describe(request: HttpRequest, pk: UUID) -> dict[str, Any]:
    visible = visible_runs(request)
    with_texts = without_payloads(visible, "workflow__folder_id", *_RUN_FIELDS).annotate(
        **beginnings(_RUN_TEXTS, MOST_RUN_CHARACTERS, inputs_json=ALL_INPUTS_JSON)
    )
    # The run is read before its steps, so that one that has ended never shows steps that have not.
    run = get_object_or_404(with_texts.select_related("version"), pk=pk)
    steps = _steps_of(run, with_input=_level(request, run) >= Level.EDIT)
    failed = [row for row in steps if row.has_failed]
    waits = waits_of(rights_of(request), [pk]).get(pk, []) if RunRow(run).lacks_capacity else []
    parent = without_payloads(visible).filter(pk=run.parent_id).first() if run.parent_id else None
    caller = _label_of_caller(run) if parent else ""
    return {
        "run": run,
        "summary": RunRow(run, caller or _label_of_tested(run, steps)),
        "worker": _worker_in_words(run.worker),
        "ended": moment(run.completed_at),
        **{field: Excerpt.of(run, field, MOST_RUN_CHARACTERS) for field in _RUN_TEXTS},
        "lacks_worker": run.is_live and not live_clusters().filter(name=run.cluster).exists(),
        "slot_wait": next((wait for wait in waits if wait.step_id is None), None),
        "step_waits": [(row, wait) for wait in waits for row in steps if row.step.node_id == wait.step_id],
        "silent_seconds": SILENT_SECONDS_UNTIL_DEAD,
        "parent": parent,
        "loop": run.scope and (caller or run.loops[-1]),
        "steps": steps,
        "step_counts": _tally(Counter(row.step.status for row in steps)),
        "first_failures": failed[:_MOST_OPENED_FAILURES],
        "once_keys": keys_in_the_way(rights_of(request), run)[:_MOST_OPENED_FAILURES]
        if run.outcome not in ("", RunOutcome.OK)
        else [],
        **_describe_children(visible.filter(parent=run), steps),
        **_describe_retries(run, visible),
        **_describe_buttons(request, run),
    }


def _label_of_caller(run: Execution) -> str:
    caller = Step.objects.filter(execution=run.parent_id, position=run.parent_position or 0)
    return caller.values_list("name", flat=True).first() or ""


def _label_of_tested(run: Execution, steps: list[StepRow]) -> str:
    return next((row.step.name for row in steps if run.triggered_by == f"test:{row.step.node_id}"), "")


def _worker_in_words(worker: str) -> str:
    """The host first. django-q2 makes a name up from words, and "failed" is one of them."""
    if not (match := re.fullmatch(r".* \(([a-z-]+) on (.+)\)", worker)):
        return worker or NOTHING
    return format_html('{1} <span class="quiet">(random name: {0})</span>', *match.groups())


def _describe_buttons(request: HttpRequest, run: Execution) -> dict[str, bool]:
    level, workflow, is_draft = _level(request, run), run.workflow, run.mode == Execution.Mode.DRAFT
    if is_draft:
        may_start = level >= Level.EDIT and workflow.checked_out_by_id == actor_of(request).pk
    else:
        may_start = level >= Level.RUN and workflow.is_enabled
    is_whole = not run.scope and run.mode != Execution.Mode.TEST
    may_retry = may_start and is_whole and not run.is_live
    has_work_left = run.outcome not in ("", RunOutcome.OK)
    # A draft's run can also carry on with what has been published since.
    may_carry_on = may_start or (level >= Level.EDIT and workflow.is_enabled)
    return {
        "may_cancel": level >= Level.RUN and run.is_live and not run.stopping_as,
        "may_retry": may_retry,
        "may_resume": may_carry_on and is_whole and has_work_left and not run.is_live,
        "may_edit_draft": is_draft and may_start,
    }


def _describe_retries(run: Execution, visible: QuerySet[Execution]) -> dict[str, Any]:
    earlier_id = run.resumes_id or retried_id(run)
    retries: list[RunRow] = []
    if not run.is_live:
        # Workflow and time narrow it down by their index.
        later = visible.filter(workflow=run.workflow_id, created_at__gte=run.created_at)
        found = without_payloads(later.filter(triggered_by=f"retry:{run.pk}")).order_by("created_at")
        retries = [RunRow(each) for each in found[:_MOST_RETRIES]]
    earlier = without_payloads(visible).filter(pk=earlier_id).first() if earlier_id else None
    return {"earlier": RunRow(earlier) if earlier else None, "retries": retries}


def _steps_of(run: Execution, *, with_input: bool) -> list[StepRow]:
    steps = Step.objects.filter(execution=run)
    # The more steps, the less of each; a step's own page has the rest.
    most = min(max(200_000 // max(steps.count(), 1), 200), 10_000)
    rows = step_rows(steps, most, with_input=with_input)
    if agents := [row for row in rows if row.step.type in journals.AGENT_TYPES]:
        latest = journals.latest_by_position(run)
        for row in agents:
            row.journals.extend(latest.get(row.step.position, ()))
    return mark_other_triggers(rows, run.trigger_node)


def _describe_children(children: QuerySet[Execution], steps: list[StepRow]) -> dict[str, Any]:
    counts = Counter(dict(children.order_by().values_list("status").annotate(Count("pk"))))
    failed_first = Case(When(status=Status.FAILED, then=0), default=1)
    shown = without_payloads(children, "parent_position")
    ordered = shown.order_by(failed_first, "parent_position", "item_index", "created_at")
    labels: dict[int | None, str] = {row.step.position: row.step.name for row in steps}
    first = ordered[:MOST_CHILDREN] if counts else []
    return {
        "children": [RunRow(child, labels.get(child.parent_position, "")) for child in first],
        "child_total": counts.total(),
        "child_counts": _tally(counts),
    }


def _tally(counts: Counter[str]) -> list[tuple[str, str, int]]:
    return [(status, status_badge(status), counts[status]) for status in Status if counts[status]]
