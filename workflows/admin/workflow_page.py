"""The page of one workflow, and the pages that move and copy it."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from nodepilot.core.admin.pages import (
    actor_of,
    posted,
    refusal_as_form_error,
    refusal_as_message,
    render_page,
    way_back,
)
from nodepilot.core.admin.stale import held, refuse_if_stale
from nodepilot.core.errors import Forbidden
from workflows.admin.access import rights_of, visible_workflow
from workflows.admin.folder_paths import FolderField, shown_path
from workflows.admin.grants import grants_section
from workflows.admin.outline import outline, unready_callees
from workflows.admin.problems import Places, listed
from workflows.admin.state import is_free_for, state_badges, workflow_url
from workflows.dependencies.admin import used_by_section
from workflows.models import Workflow, WorkflowVersion
from workflows.published import problems_of
from workflows.rights import Level
from workflows.verbs import editing, folders
from workflows.verbs.editing import check


@require_safe
def show(request: HttpRequest, pk: UUID, more: Callable[[Workflow], dict[str, Any]]) -> HttpResponse:
    actor, workflow = actor_of(request), visible_workflow(request, pk)
    rights = rights_of(request)
    level = rights.level(workflow)
    may_edit = level >= Level.EDIT
    latest = workflow.latest
    report = check(latest.definition)
    places = Places(latest.definition, workflow_url(workflow, "designer"))
    live = workflow.published_version
    live_problems = problems_of([live.pk]).get(live.pk) if live else None
    return render_page(
        request,
        "admin/workflows/workflow/page.html",
        workflow.name,
        workflow=workflow,
        badges=state_badges(workflow, live_problems),
        folder_path=shown_path(rights, workflow.folder_id),
        may_run=level >= Level.RUN,
        may_edit=may_edit,
        may_manage=level is Level.MANAGE,
        may_add=rights.may_add,
        may_duplicate=rights.level_at(workflow.folder_id) >= Level.EDIT,
        may_move=level is Level.MANAGE and rights.folders(Level.EDIT).exclude(pk=workflow.folder_id).exists(),
        is_free=is_free_for(actor, workflow),
        grants=grants_section(request, workflow),
        used_by=used_by_section(request, workflow),
        has_draft=workflow.published_version_id != latest.pk,
        holds_lock=workflow.checked_out_by_id == actor.pk,
        is_blocked=bool(report.errors),
        # Problems quote the config, which is for editors only.
        errors=listed(report.errors, line=places.line) if may_edit else [],
        warnings=listed(report.warnings, line=places.line) if may_edit else [],
        error_count=len(report.errors),
        live_problems=_lines(live) if live and live_problems and may_edit and live != latest else [],
        callees=unready_callees(latest.graph, rights) if may_edit else [],
        steps=outline(latest.graph, with_config=may_edit),
        **more(workflow),
    )


def _lines(version: WorkflowVersion) -> list[str]:
    report = check(version.definition)
    return listed(report.errors + report.warnings, line=Places(version.definition).line)


def move(request: HttpRequest, pk: UUID) -> HttpResponse:
    workflow = visible_workflow(request, pk, Level.MANAGE, "move this workflow")
    with held(request, workflow):
        form = forms.Form(posted(request))
        form.fields["folder"] = FolderField(
            rights_of(request),
            current=workflow.folder_id,
            initial=workflow.folder_id,
            help_text="It gains the rights granted on the new folder, and loses those of the old one.",
        )
        refuse_if_stale(form)
        if form.is_valid():
            with refusal_as_form_error(form):
                if (folder := form.cleaned_data["folder"]).pk != workflow.folder_id:
                    folders.move_workflow(actor_of(request), workflow, folder)
                    messages.success(request, f"Moved to '{folder}'.")
                return redirect(workflow_url(workflow))
    back = way_back(workflow, "Move")
    return render_page(request, "admin/form.html", f"Move '{workflow}'", form=form, back=back, button="Move")


@require_POST
def duplicate(request: HttpRequest, pk: UUID) -> HttpResponse:
    workflow = visible_workflow(request, pk, Level.EDIT, "copy this workflow")
    if rights_of(request).level_at(workflow.folder_id) < Level.EDIT:
        raise Forbidden("You are not allowed to add workflows to its folder.")
    with refusal_as_message(request):
        workflow = editing.duplicate(actor_of(request), workflow)
        messages.success(request, "This is the copy. It does not run until you publish it.")
    return redirect(workflow_url(workflow))
