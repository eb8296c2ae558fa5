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
from workflows.admin.access import rights_of
from workflows.admin.folder_paths import FolderField
from workflows.admin.problems import listed
from workflows.admin.state import is_free_for, state_badges, switch_on
from workflows.admin.switching import switch_each
from workflows.definition.problems import shorten
from workflows.definition.reading import MIB
from workflows.portability.bundle import MOST_FILE_BYTES, MOST_WORKFLOWS, Item, read_bundle
from workflows.portability.importing import ImportResult, import_workflows
from workflows.rights import Level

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
    rights = rights_of(request)
    rights.require_may_add("import workflows")
    form = ImportForm(posted(request), request.FILES if request.method == "POST" else None)
    form.fields["folder"] = FolderField(rights, required=False, initial=request.GET.get("folder"))
    if form.is_valid():
        with refusal_as_form_error(form, even_forbidden=True):
            items, folder = form.cleaned_data["uploads"], form.cleaned_data["folder"]
            request.session[_SESSION_KEY] = _to_remember(
                import_workflows(actor_of(request), items, folder=folder)
            )
            return redirect("admin:workflows_workflow_imported")
    return render_page(request, "admin/workflows/workflow/import.html", "Import workflows", form=form)


@require_safe
def show_result(request: HttpRequest) -> HttpResponse:
    if not (result := request.session.get(_SESSION_KEY)):
        return redirect("admin:workflows_workflow_import")
    # Problems quote the config, and the right to edit may have been taken away since.
    editable = rights_of(request).workflows(Level.EDIT).select_related("checked_out_by")
    workflows = {str(each.pk): each for each in editable.filter(pk__in=list(result["imported"]))}
    rows = [
        {
            **notes,
            "workflow": workflow,
            "badges": state_badges(workflow),
            "is_free": is_free_for(actor_of(request), workflow),
        }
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
    rights_of(request).require_may_add("import workflows")
    # The page names the workflows, since another tab may have imported others since.
    chosen = rights_of(request).workflows().filter(pk__in=_ids(request.POST.getlist("workflow")))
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
