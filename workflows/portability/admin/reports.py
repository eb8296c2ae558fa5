"""The preview of an import, and the stored report in which its references are repaired."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.urls import URLPattern, reverse
from django.utils.html import format_html
from django.views.decorators.http import require_http_methods, require_POST

from nodepilot.core.admin.display import NOTHING, Tone, badge, moment, time_column
from nodepilot.core.admin.pages import ReadOnlyAdmin, actor_of, refusal_as_message, render_page
from nodepilot.core.errors import Refusal
from workflows.admin.access import PageRights, RightsAdmin, rights_of
from workflows.admin.folder_paths import shown_path
from workflows.admin.problems import Places, listed
from workflows.admin.state import state_badges, workflow_url
from workflows.definition.findings import NEEDS_GLOBAL, OPEN_FINDING
from workflows.definition.leftovers import UNRESOLVED
from workflows.definition.problems import Level, Problem
from workflows.models import GlobalVariable, Workflow
from workflows.models.import_report import ImportReport
from workflows.portability.assessment import Assessment
from workflows.portability.previewing import delete_report, import_preview, may_delete
from workflows.portability.record import GlobalEntry, State
from workflows.portability.repairing import accept, repair
from workflows.portability.reporting import Report, ShownDependency, read_report, visible_reports
from workflows.portability.resources import Resource

_MOST_PROBLEMS_EACH = 10
_MOST_REFUSALS_SHOWN = 10
# Django takes 1,000 fields in a form, and a browser slows down at some ten thousand options.
_MOST_MENUS = 500
_MOST_OPTIONS = 30_000
_BADGES: dict[State, tuple[str, Tone]] = {
    State.MATCHED: ("Matched", "good"),
    State.COPIED: ("Imported with it", "good"),
    State.CHOSEN: ("Chosen", "good"),
    State.REMOVED: ("Removed", "off"),
    State.EDITED: ("Edited", "note"),
    State.MISSING: ("Missing", "bad"),
    State.AMBIGUOUS: ("Ambiguous", "bad"),
}
_READINESS: dict[str, tuple[str, Tone]] = {
    "ready": ("Ready", "good"),
    "waiting": ("Waiting", "warning"),
    "blocked": ("Needs work", "bad"),
}
# The API and the commands keep the wording on the left.
_IN_PLAIN_WORDS = {
    "dependency metadata is absent or duplicated": "the file does not say what this id stands for",
    "dependency metadata is absent or duplicated; it was unresolved when exported": (
        "it was missing already when the file was exported"
    ),
    "explicit target is unavailable or inaccessible": "the one that was chosen is gone, or not yours to use",
}


@dataclass(frozen=True)
class DependencyRow:
    shown: ShownDependency
    choice: str
    others: list[Resource] | None
    """What can be chosen besides the candidates. None if this row has no menu."""

    @property
    def badge(self) -> str:
        return badge(*_BADGES[self.shown.state])

    @property
    def reason(self) -> str:
        return _IN_PLAIN_WORDS.get(self.shown.reason, self.shown.reason)


def _posted_choices(request: HttpRequest) -> dict[int, str]:
    numbered = ((re.fullmatch(r"dependency-([0-9]{1,9})", key), request.POST[key]) for key in request.POST)
    return {int(match[1]): str(value) for match, value in numbered if match and value}


def _dependency_rows(report: Report, choices: Mapping[int, str]) -> list[DependencyRow]:
    """The open ones first. If the page has no room for every menu, they get theirs first too."""
    is_preview = report.stored is None
    rows, options_left = list[DependencyRow](), _MOST_OPTIONS
    for shown in sorted(report.dependencies, key=lambda each: (not each.is_open, each.state is State.COPIED)):
        is_settled = shown.state is State.COPIED or (
            shown.state in (State.EDITED, State.REMOVED) and not is_preview
        )
        others = None
        if not is_settled and len(rows) < _MOST_MENUS and options_left > 0:
            available = report.inventory[shown.dependency.wanted.kind].available.values()
            others = [each for each in available if each not in shown.candidates]
            options_left -= len(available)
        rows.append(DependencyRow(shown, choices.get(shown.dependency.number, ""), others))
    return rows


def report_url(stored: ImportReport | None) -> str:
    """Without a report, the form that makes one."""
    if stored is None:
        return reverse("admin:workflows_workflow_import")
    return reverse("admin:workflows_importreport_change", args=[stored.pk])


@require_http_methods(["GET", "HEAD", "POST"])
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    stored = get_object_or_404(visible_reports(rights_of(request)), pk=pk)
    choices = _posted_choices(request)
    if stored.is_preview:
        return _preview(request, stored, choices)
    if request.method != "POST":
        return _page(request, stored, read_report(rights_of(request), stored), {})
    # A preview's buttons may be pressed twice, or in an old tab.
    if "repair" in request.POST:
        with refusal_as_message(request):
            _repair(request, stored, choices)
    elif "accept" in request.POST:
        with refusal_as_message(request):
            _accept(request, stored)
    return redirect(report_url(stored))


@require_POST
def delete(request: HttpRequest, pk: UUID) -> HttpResponse:
    stored = get_object_or_404(visible_reports(rights_of(request)), pk=pk)
    delete_report(actor_of(request), stored)
    done = "Nothing was imported." if stored.is_preview else "The report is deleted. Its workflows stay."
    messages.success(request, done)
    return redirect(report_url(None) if rights_of(request).may_add else "admin:index")


def _preview(request: HttpRequest, stored: ImportReport, choices: Mapping[int, str]) -> HttpResponse:
    with refusal_as_message(request):
        if "confirm" not in request.POST:
            result = import_preview(actor_of(request), stored, choices, dry_run=True)
            return _page(request, stored, result.report, choices)
        import_preview(actor_of(request), stored, choices)
        return redirect(report_url(stored))
    return redirect("admin:workflows_importreport_changelist")


def _repair(request: HttpRequest, stored: ImportReport, choices: Mapping[int, str]) -> None:
    if not choices:
        raise Refusal("Choose a target first.")
    done = repair(actor_of(request), stored, choices)
    count, is_any_live = len(done.changed), any(each.published_version_id for each in done.changed)
    advice = " Published ones keep running as they were until you publish them again." if is_any_live else ""
    messages.success(request, f"Repaired {count} workflow{pluralize(count)}.{advice}")
    for refusal in done.refusals[:_MOST_REFUSALS_SHOWN]:
        messages.error(request, f"{refusal} Choose again once that is settled.")


def _accept(request: HttpRequest, stored: ImportReport) -> None:
    if not (ticked := request.POST.getlist("finding")):
        raise Refusal("Tick what you accept first.")
    done = accept(actor_of(request), stored, ticked)
    messages.success(request, f"Accepted in {', '.join(repr(each.name) for each in done.changed)}.")
    for refusal in done.refusals[:_MOST_REFUSALS_SHOWN]:
        messages.error(request, str(refusal))


def _page(
    request: HttpRequest, stored: ImportReport, report: Report, choices: Mapping[int, str]
) -> HttpResponse:
    rights, assessments = rights_of(request), list(report.assessments.values())
    arrived = sorted(
        (each for each in assessments if each.workflow),
        key=lambda each: (not each.blockers, not each.waits_for),
    )
    dependencies = _dependency_rows(report, choices)
    places = {each.entry.workflow_id: _places(each, stored) for each in arrived}
    return render_page(
        request,
        "admin/workflows/importreport/page.html",
        "Import preview" if stored.is_preview else "Import report",
        stored=stored,
        report=report,
        created=moment(stored.created_at),
        folder_path=shown_path(rights, stored.folder_id),
        may_delete=may_delete(rights, stored),
        may_add=rights.may_add,
        need_work=report.need_work if any(each.findings for each in assessments) else [],
        globals=_global_rows(rights, report),
        dependencies=[(row, _uses(row, places)) for row in dependencies],
        has_menus=any(row.others is not None for row in dependencies),
        skipped=[each.entry for each in assessments if each.entry.skipped],
        rows=[_workflow_row(each, stored, places[each.entry.workflow_id]) for each in arrived],
        ready=[
            each.workflow
            for each in arrived
            if each.workflow and each.state == "ready" and not (stored.is_preview or each.workflow.is_enabled)
        ],
    )


def _global_rows(rights: PageRights, report: Report) -> list[tuple[GlobalEntry, UUID | None]]:
    """Each with its id here, if the reader may change it."""
    ids = {}
    if report.record.globals and rights.has("change_globalvariable"):
        ids = {name.lower(): pk for name, pk in GlobalVariable.objects.values_list("name", "pk")}
    return [(entry, ids.get(entry.name.lower())) for entry in report.record.globals]


def _places(assessment: Assessment, stored: ImportReport) -> Places:
    url = (
        workflow_url(assessment.workflow, "designer") if assessment.workflow and not stored.is_preview else ""
    )
    return Places(assessment.definition, url, assessment.shown)


def _uses(row: DependencyRow, places: Mapping[str, Places]) -> list[tuple[Workflow | None, str, str]]:
    """Each is a workflow, and the labels of a step and of its field."""
    return [
        (
            each.assessment.workflow,
            at.label,
            places[each.assessment.entry.workflow_id].field(at.node, at.field),
        )
        for each in row.shown.uses
        for at in [each.use.place]
    ]


def _mask_as_problem(mask: Mapping[str, Any]) -> Problem:
    lines = mask.get("lines", ())
    which = f"line{pluralize(len(lines))} {', '.join(map(str, lines))}" if lines else "the whole value"
    return Problem(Level.ERROR, "masked-value", which, mask.get("node"), mask.get("edge"), mask.get("field"))


def _workflow_row(assessment: Assessment, stored: ImportReport, places: Places) -> dict[str, Any]:
    # Masks and findings have lists of their own, and placeholders a table. None may crowd out the rest.
    others = [
        replace(each, message=each.message.replace("in its report", "under Dependencies above"))
        for each in assessment.blockers
        if each.code not in ("masked-value", OPEN_FINDING, NEEDS_GLOBAL)
    ]
    others.sort(key=lambda each: each.code == UNRESOLVED)
    return {
        "assessment": assessment,
        "readiness": badge(*_READINESS[assessment.state]),
        "badges": state_badges(assessment.workflow) if assessment.workflow and not stored.is_preview else "",
        "errors": listed(others, _MOST_PROBLEMS_EACH, places.line),
        "error_count": len(others),
        "masks": [places.line(_mask_as_problem(mask)) for mask in assessment.masks],
        "warnings": [
            *assessment.entry.dropped,
            *assessment.entry.warnings,
            *listed(assessment.problems, _MOST_PROBLEMS_EACH, places.line),
        ],
    }


@admin.register(ImportReport)
class ImportReportAdmin(RightsAdmin[ImportReport], ReadOnlyAdmin[ImportReport]):
    change_list_template = "admin/workflows/importreport/list.html"
    list_display = ("title", "workflows", "made", "maker")
    search_fields = ("source",)
    actions = None
    made = time_column("created_at", "when", sortable=True)

    def pages(self) -> list[URLPattern]:
        return [*self.object_routes(show), self.route("<uuid:pk>/delete/", delete, "delete")]

    def is_open_to(self, rights: PageRights) -> bool:
        return rights.may_add

    def get_queryset(self, request: HttpRequest) -> QuerySet[ImportReport]:
        return visible_reports(rights_of(request))

    @admin.display(description="source", ordering="source")
    def title(self, stored: ImportReport) -> str:
        state = badge("Not imported yet", "waiting") if stored.is_preview else ""
        return format_html('<a class="name" href="{}">{}</a> {}', report_url(stored), stored.source, state)

    @admin.display(ordering="workflow_count")
    def workflows(self, stored: ImportReport) -> int:
        return stored.workflow_count

    @admin.display(description="by")
    def maker(self, stored: ImportReport) -> str:
        return stored.created_by.username if stored.created_by else NOTHING
