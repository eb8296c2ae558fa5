"""A workflow's history, what each version changed, and going back to one."""

from uuid import UUID

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.safestring import mark_safe
from django.views.decorators.http import require_POST, require_safe

from nodepilot.core.admin.pages import actor_of, refusal_as_message, render_page
from nodepilot.core.fields import storable
from workflows.admin.access import rights_of, visible_workflow
from workflows.admin.state import is_free_for, shown_version, workflow_url
from workflows.definition.diff import compare
from workflows.definition.values import Json
from workflows.models import WorkflowVersion
from workflows.portability.masking import NumberingMasker, known_secrets, mask_notes
from workflows.rights import Level
from workflows.verbs import editing, locking

_VERSIONS_PER_PAGE = 50


@require_safe
def show_history(request: HttpRequest, pk: UUID) -> HttpResponse:
    workflow = visible_workflow(request, pk)
    may_edit = rights_of(request).level(workflow) >= Level.EDIT
    versions = workflow.versions.select_related("created_by", "published_by").defer("definition_json")
    page = Paginator(versions.order_by("-number"), _VERSIONS_PER_PAGE).get_page(request.GET.get("page"))
    mask_notes(list(page))
    return render_page(
        request,
        "admin/workflows/workflow/history.html",
        f"History of {workflow}",
        workflow=workflow,
        page=page,
        may_edit=may_edit,
        may_roll_back=may_edit and is_free_for(actor_of(request), workflow),
    )


@require_safe
def show_changes(request: HttpRequest, pk: UUID, number: int) -> HttpResponse:
    workflow = visible_workflow(request, pk, Level.EDIT, "see this workflow's definition")
    version = get_object_or_404(workflow.versions, number=number)
    published = workflow.published_version if workflow.published_version_id != version.pk else None
    against_published = published is not None and request.GET.get("against") == "published"
    base = published if against_published else workflow.versions.filter(number=number - 1).first()
    is_free, is_latest = is_free_for(actor_of(request), workflow), version.pk == workflow.latest_version_id
    is_draft = is_latest and version.pk != workflow.published_version_id
    # Whoever may edit sees the current secrets in the editor, but has no need of those that were replaced.
    contents = _content(base), _content(version)
    masker = NumberingMasker(known_secrets(), *contents, version.note)
    changes = render_to_string("admin/parts/diff.html", {"diff": compare(*map(masker.definition, contents))})
    version.note = masker.text(version.note)
    return render_page(
        request,
        "admin/workflows/workflow/changes.html",
        f"Version {number} of {workflow}",
        workflow=workflow,
        version=version,
        base=base,
        published=published,
        against_published=against_published,
        # The template has escaped it. A definition may hold halves of surrogate pairs, which no response
        # can encode.
        changes=mark_safe(storable(changes)),
        may_publish=is_free and is_draft and not editing.check(version.definition).errors,
        may_roll_back=is_free and not is_latest,
    )


@require_POST
def roll_back(request: HttpRequest, pk: UUID, number: int) -> HttpResponse:
    actor, workflow = actor_of(request), visible_workflow(request, pk, Level.EDIT, "edit this workflow")
    # One transaction, so that a refused rollback leaves no lock behind.
    with refusal_as_message(request), transaction.atomic():
        locking.lock(actor, workflow)
        editing.roll_back(actor, workflow, number, based_on=shown_version(request))
        restored = workflow.latest.number
        messages.success(request, f"Version {number} is back, as version {restored}. You hold the lock.")
        url = reverse("admin:workflows_workflow_version", args=[pk, restored])
        return redirect(f"{url}?against=published")
    return redirect(workflow_url(workflow, "history"))


def _content(version: WorkflowVersion | None) -> dict[str, Json]:
    if version is None:
        return {}
    # Under keys that no definition uses, so that its own `name` is compared as well.
    description = {"Workflow description": version.description} if version.description else {}
    return {"Workflow name": version.name, **description, **version.definition}
