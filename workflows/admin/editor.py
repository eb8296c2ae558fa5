"""Adding and editing a workflow, with its definition as JSON."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from nodepilot.core.admin.fields import LinesField
from nodepilot.core.admin.pages import (
    actor_of,
    posted,
    refusal_as_form_error,
    refusal_as_message,
    render_page,
)
from nodepilot.core.admin.stale import held, refuse_if_stale
from nodepilot.core.errors import Refusal
from nodepilot.core.fields import storable
from nodepilot.core.models import User
from workflows.admin.access import rights_of, visible_workflow
from workflows.admin.folder_paths import FolderField
from workflows.admin.problems import listed
from workflows.admin.state import workflow_url
from workflows.definition.reading import write_definition
from workflows.definition.values import Json, indented
from workflows.dependencies.admin import asking_to_confirm, is_confirmed
from workflows.models import Workflow
from workflows.models.workflow import MOST_CONCURRENT_EXECUTIONS, MOST_NAME_CHARACTERS
from workflows.rights import Level, Rights
from workflows.verbs import editing, locking, publishing

_TEMPLATE = "admin/workflows/workflow/editor.html"
_STARTER = {
    "nodes": [
        {
            "id": "start",
            "type": "activity",
            "position": {"x": 0, "y": 0},
            "data": {
                "label": "Start by hand",
                "activityType": "manualTrigger",
                "config": {"parameters": [{"name": "name", "default": "world"}]},
            },
        },
        {
            "id": "greet",
            "type": "activity",
            "position": {"x": 320, "y": 0},
            "data": {
                "label": "Greet",
                "activityType": "log",
                "config": {"message": "Hello, {{manual.name}}!"},
            },
        },
    ],
    "edges": [
        {"id": "start-greet", "source": "start", "target": "greet", "data": {"condition": "start.success"}}
    ],
}


class WorkflowForm(forms.Form):
    name = forms.CharField(max_length=MOST_NAME_CHARACTERS)
    description = LinesField(required=False, rows=2)
    limit = forms.IntegerField(
        label="Runs at a time",
        required=False,
        min_value=1,
        max_value=MOST_CONCURRENT_EXECUTIONS,
        help_text="Empty for no limit. Applies as soon as you save.",
    )
    on_limit = forms.ChoiceField(label="At the limit", choices=Workflow.OnLimit.choices)
    # Not stripped, so that an error's line number is the line in the box.
    definition = LinesField(rows=24, code=True, strip=False, help_text="The nodes and edges, as JSON.")
    note = forms.CharField(
        required=False,
        max_length=editing.MOST_NOTE_CHARACTERS,
        widget=forms.TextInput(
            {"placeholder": "What changed, and why? For the history.", "autocomplete": "off"}
        ),
    )
    based_on = forms.IntegerField(widget=forms.HiddenInput)

    def clean_definition(self) -> Json:
        try:
            return editing.parse_definition(self.cleaned_data["definition"])
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None

    def draft(self) -> editing.Draft:
        entered = self.cleaned_data
        return editing.Draft(entered["name"], entered["definition"], entered["description"], entered["note"])


class NewWorkflowForm(WorkflowForm):
    def __init__(self, data: Any, rights: Rights, folder_id: str | None) -> None:
        super().__init__(data, initial={"definition": indented(_STARTER), "based_on": 0, "folder": folder_id})
        self.fields["folder"] = FolderField(rights, required=False)


@contextmanager
def _blaming_the_definition() -> Iterator[None]:
    """So that the form marks that field."""
    try:
        yield
    except Refusal as refusal:
        if refusal.extras.get("problems"):
            refusal.extras["field"] = "definition"
        raise


@sensitive_post_parameters("definition")
def add(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    rights_of(request).require_may_add("create workflows")
    form = NewWorkflowForm(posted(request), rights_of(request), request.GET.get("folder"))
    if form.is_valid():
        with (
            refusal_as_form_error(form, even_forbidden=True),
            asking_to_confirm(form),
            _blaming_the_definition(),
            transaction.atomic(),
        ):
            workflow = editing.create(actor, form.draft(), folder=form.cleaned_data["folder"])
            return _finish(request, workflow, form)
    return render_page(request, _TEMPLATE, "Add a workflow", form=form)


@require_POST
def lock(request: HttpRequest, pk: UUID) -> HttpResponse:
    workflow = visible_workflow(request, pk)
    with refusal_as_message(request):
        locking.lock(actor_of(request), workflow)
        return redirect(workflow_url(workflow, "edit"))
    return redirect(workflow_url(workflow))


@sensitive_post_parameters("definition")
def edit(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, workflow = actor_of(request), visible_workflow(request, pk, Level.EDIT, "edit this workflow")
    if request.method != "POST":
        return _open(request, workflow)
    with held(request, workflow):
        form = WorkflowForm(request.POST, initial=_limits(workflow))
        refuse_if_stale(form, only=_limits(workflow))
        if form.is_valid():
            with (
                refusal_as_form_error(form),
                asking_to_confirm(form),
                _blaming_the_definition(),
                transaction.atomic(),
            ):
                # A lock that was broken or given up is taken again only on request.
                if "relock" in request.POST:
                    locking.lock(actor, workflow)
                locking.hold_for_editing(actor, workflow)
                _save_if_changed(actor, workflow, form)
                return _finish(request, workflow, form)
    # The instance may hold changes that were rolled back.
    workflow = visible_workflow(request, pk)
    is_stale = form.cleaned_data.get("based_on") != workflow.latest.number
    return render_page(
        request,
        _TEMPLATE,
        f"Edit '{workflow}'",
        workflow=workflow,
        form=form,
        is_stale=is_stale,
        is_unlocked=workflow.checked_out_by_id is None,
    )


def _open(request: HttpRequest, workflow: Workflow) -> HttpResponse:
    if workflow.checked_out_by_id != actor_of(request).pk:
        why = (
            locking.locked_error(workflow)
            if workflow.checked_out_by_id
            else "Choose Edit JSON to take the lock."
        )
        messages.warning(request, str(why))
        return redirect(workflow_url(workflow))
    report = editing.check(workflow.latest.definition)
    form = WorkflowForm(initial=_as_stored(workflow))
    refuse_if_stale(form, only=_limits(workflow))
    return render_page(
        request,
        _TEMPLATE,
        f"Edit '{workflow}'",
        workflow=workflow,
        form=form,
        errors=listed(report.errors),
        error_count=len(report.errors),
        warnings=listed(report.warnings),
    )


def _limits(workflow: Workflow) -> dict[str, Any]:
    """They change without the lock and without a new version, so `based_on` does not cover them."""
    return {"limit": workflow.max_concurrent_executions, "on_limit": workflow.on_limit}


def _as_stored(workflow: Workflow) -> dict[str, Any]:
    return {
        "name": workflow.latest.name,
        "description": workflow.latest.description,
        **_limits(workflow),
        "definition": storable(indented(workflow.latest.definition)),
        "based_on": workflow.latest.number,
    }


def _save_if_changed(actor: User, workflow: Workflow, form: WorkflowForm) -> None:
    draft, based_on, latest = form.draft(), form.cleaned_data["based_on"], workflow.latest
    entered = (based_on, draft.name, draft.description, write_definition(draft.definition))
    if draft.note or entered != (latest.number, latest.name, latest.description, latest.definition_json):
        editing.save(actor, workflow, draft, based_on=based_on)


def _finish(request: HttpRequest, workflow: Workflow, form: WorkflowForm) -> HttpResponse:
    actor = actor_of(request)
    limit, on_limit = form.cleaned_data["limit"], form.cleaned_data["on_limit"]
    if (limit, on_limit) != (workflow.max_concurrent_executions, workflow.on_limit):
        editing.limit_concurrency(actor, workflow, limit, on_limit)
    if "publish" in request.POST:
        publishing.publish(actor, workflow, force=is_confirmed(request))
        messages.success(request, f"Version {workflow.latest.number} is published and ready to run.")
        return redirect(workflow_url(workflow))
    messages.success(request, f"Saved as version {workflow.latest.number}. You still hold the lock.")
    return redirect(workflow_url(workflow, "run_draft" if "run" in request.POST else "edit"))
