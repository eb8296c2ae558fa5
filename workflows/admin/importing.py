"""The import form, and the page that says what came of it."""

from pathlib import PurePath
from typing import Any
from uuid import UUID

from django import forms
from django.core.exceptions import BadRequest
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from nodepilot.core.admin.pages import actor_of, posted, refusal_as_form_error, render_page
from nodepilot.core.errors import Refusal
from nodepilot.core.fields import storable
from nodepilot.core.roles import require
from workflows.admin.problems import listed
from workflows.admin.state import state_badges, switch_on
from workflows.admin.switching import switch_each
from workflows.definition.problems import shorten
from workflows.definition.reading import MIB
from workflows.models import Workflow
from workflows.portability.bundle import MOST_FILE_BYTES, MOST_WORKFLOWS, Item, read_bundle
from workflows.portability.importing import ImportResult, import_workflows

# The result is kept in the session, so that reloading its page does not import again.
_SESSION_KEY = "last_import"
_MOST_PROBLEMS_EACH = 10


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class ImportForm(forms.Form):
    uploads = forms.Field(
        label="Workflow files",
        widget=_FilesInput({"accept": ".json,application/json"}),
        help_text="Choose several at once if one workflow calls another.",
        error_messages={"required": "Choose a file to import."},
    )

    def clean_uploads(self) -> list[Item]:
        uploads: list[UploadedFile[bytes]] = self.cleaned_data["uploads"]
        if sum(upload.size or 0 for upload in uploads) > MOST_FILE_BYTES:
            raise forms.ValidationError(f"The upload is over the limit of {MOST_FILE_BYTES // MIB} MiB.")
        items = []
        for upload in uploads:
            try:
                items += read_bundle(upload, PurePath(upload.name or "").stem)
            except Refusal as refusal:
                raise forms.ValidationError(f"{upload.name}: {refusal}") from None
        if len(items) > MOST_WORKFLOWS:
            message = f"The files hold {len(items):,} workflows; the limit is {MOST_WORKFLOWS}."
            raise forms.ValidationError(message)
        return items


def upload(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    require(actor, "workflows.add_workflow", "import workflows")
    form = ImportForm(posted(request), request.FILES if request.method == "POST" else None)
    if form.is_valid():
        with refusal_as_form_error(form):
            request.session[_SESSION_KEY] = _to_remember(
                import_workflows(actor, form.cleaned_data["uploads"])
            )
            return redirect("admin:workflows_workflow_imported")
    return render_page(request, "admin/workflows/workflow/import.html", "Import workflows", form=form)


@require_safe
def show_result(request: HttpRequest) -> HttpResponse:
    if not (result := request.session.get(_SESSION_KEY)):
        return redirect("admin:workflows_workflow_import")
    visible = Workflow.objects.visible_to(actor_of(request)).select_related("checked_out_by")
    workflows = {str(each.pk): each for each in visible.filter(pk__in=list(result["imported"]))}
    rows = [
        {**notes, "workflow": workflow, "badges": state_badges(workflow)}
        for pk, notes in result["imported"].items()
        if (workflow := workflows.get(pk))
    ]
    waiting = [row for row in rows if not row["workflow"].is_enabled]
    return render_page(
        request,
        "admin/workflows/workflow/imported.html",
        "Import result",
        rows=rows,
        skipped=result["skipped"],
        ready=[row["workflow"] for row in waiting if not row["errors"]],
        blocked_count=sum(bool(row["errors"]) for row in waiting),
    )


@require_POST
def enable_imported(request: HttpRequest) -> HttpResponse:
    # The page names the workflows, since another tab may have imported others since.
    chosen = Workflow.objects.visible_to(actor_of(request)).filter(
        pk__in=_ids(request.POST.getlist("workflow"))
    )
    switch_each(request, chosen, switch_on, "Enabled")
    return redirect("admin:workflows_workflow_imported")


def _ids(texts: list[str]) -> list[UUID]:
    try:
        return [UUID(text) for text in texts]
    except ValueError:
        raise BadRequest("A workflow id is malformed.") from None


def _to_remember(result: ImportResult) -> dict[str, Any]:
    return {
        "imported": {
            str(each.workflow.pk): {
                "original_name": storable(each.original_name or ""),
                "errors": listed(each.blockers, _MOST_PROBLEMS_EACH),
                "warnings": [why for item, why in result.dropped if item is each.item]
                + listed(each.warnings, _MOST_PROBLEMS_EACH),
            }
            for each in result.imported
        },
        "skipped": [
            (storable(shorten(item.name)) or f"workflows[{item.index}]", why) for item, why in result.skipped
        ],
    }
