"""A workflow's rehearsals, and its saved scenarios."""

from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.http import content_disposition_header
from django.utils.text import slugify
from django.views.decorators.http import require_POST, require_safe

from executions.admin.display import status_badge
from executions.rehearsals import verbs
from executions.rehearsals.recording import scenario_from
from executions.rehearsals.report import Rehearsal
from executions.rehearsals.scenario import places_in
from executions.rehearsals.stand_ins import is_outside
from nodepilot.core.admin.display import badge, moment
from nodepilot.core.admin.pages import (
    actor_of,
    posted,
    refusal_as_form_error,
    refusal_as_message,
    render_page,
)
from nodepilot.core.admin.stale import held, refuse_if_stale
from workflows.admin.access import visible_workflow
from workflows.admin.extra_pages import register
from workflows.definition.catalog import catalog
from workflows.definition.values import Json, indented
from workflows.models import Workflow
from workflows.models.scenario import SavedScenario
from workflows.rights import Level
from workflows.verbs.locking import hold_row

_RECENT_RUNS = 5


class ScenarioForm(forms.Form):
    text = forms.CharField(
        label="Scenario",
        widget=forms.Textarea({"rows": 24, "spellcheck": "false", "class": "code"}),
        help_text="To add many, paste a whole scenario file as a new scenario.",
    )


def _editable(request: HttpRequest, pk: UUID) -> Workflow:
    return visible_workflow(request, pk, Level.EDIT, "rehearse this workflow")


@register("<uuid:pk>/rehearse/", "rehearse")
@require_safe
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    workflow = _editable(request, pk)
    report = verbs.rehearse_latest(actor_of(request), workflow)
    saved = list(workflow.scenarios.values_list("pk", flat=True))
    ended = workflow.executions.whole().filter(completed_at__isnull=False).exclude(outcome="")
    runs = ended.only("workflow", "status", "outcome", "created_at").order_by("-created_at")[:_RECENT_RUNS]
    return render_page(
        request,
        "admin/workflows/workflow/rehearse.html",
        f"Rehearsal of {workflow}",
        workflow=workflow,
        report=report,
        has_saved=bool(saved),
        rows=[
            (each, _verdict(each), saved[index] if index < len(saved) else None)
            for index, each in enumerate(report.rehearsals)
        ],
        runs=[(run, status_badge(run.status, run.outcome), moment(run.created_at)) for run in runs],
    )


def _verdict(rehearsal: Rehearsal) -> str:
    if rehearsal.not_run:
        return badge("Not run", "off")
    return badge("Needs a look", "bad") if rehearsal.faults else badge("Passed", "good")


@register("<uuid:pk>/scenarios/add/", "scenario_add")
@register("<uuid:pk>/scenarios/<uuid:scenario>/", "scenario")
def edit(request: HttpRequest, pk: UUID, scenario: UUID | None = None) -> HttpResponse:
    workflow = _editable(request, pk)
    saved = (
        get_object_or_404(workflow.scenarios, pk=scenario) if scenario else SavedScenario(workflow=workflow)
    )
    with held(request, saved, after=lambda: hold_row(workflow)):
        form = ScenarioForm(
            posted(request), initial={"text": saved.text or indented(_first_draft(request, workflow))}
        )
        if scenario:
            refuse_if_stale(form)
        if form.is_valid():
            with refusal_as_form_error(form):
                if scenario:
                    verbs.save_scenario(actor_of(request), saved, form.cleaned_data["text"])
                    names = [saved.name]
                else:
                    names = verbs.add_scenarios(actor_of(request), workflow, form.cleaned_data["text"])
                what = f"the scenario '{names[0]}'" if len(names) == 1 else f"{len(names)} scenarios"
                messages.success(request, f"Saved {what}.")
                return redirect("admin:workflows_workflow_rehearse", pk)
    template = "admin/workflows/workflow/scenario.html"
    return render_page(
        request, template, saved.name or "New scenario", workflow=workflow, form=form, saved=scenario
    )


def _first_draft(request: HttpRequest, workflow: Workflow) -> Json:
    try:
        run = workflow.executions.filter(pk=UUID(request.GET.get("run", ""))).first()
    except ValueError:
        run = None
    if run and request.method != "POST":
        with refusal_as_message(request):
            return scenario_from(run, f"Like run {str(run.pk)[:8]}")
    outside = [
        place
        for place, _, node in places_in(workflow.latest.graph)
        if node.type in catalog and is_outside(node, catalog[node.type])
    ]
    return {
        "name": "",
        "inputs": {},
        "results": {place: {} for place in outside},
        "expect": {"outcome": "ok"},
    }


@register("<uuid:pk>/scenarios/<uuid:scenario>/delete/", "scenario_delete")
@require_POST
def delete(request: HttpRequest, pk: UUID, scenario: UUID) -> HttpResponse:
    saved = get_object_or_404(_editable(request, pk).scenarios, pk=scenario)
    verbs.delete_scenario(actor_of(request), saved)
    messages.success(request, f"Deleted the scenario '{saved.name}'.")
    return redirect("admin:workflows_workflow_rehearse", pk)


@register("<uuid:pk>/scenarios/download/", "scenario_download")
@require_safe
def download(request: HttpRequest, pk: UUID) -> HttpResponse:
    workflow = _editable(request, pk)
    name = content_disposition_header(True, f"{slugify(workflow.name) or 'workflow'}.scenarios.json")
    text = verbs.scenario_file(workflow).encode(errors="backslashreplace")
    return HttpResponse(text, "application/json", headers={"Content-Disposition": name})
