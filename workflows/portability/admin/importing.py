"""The import form. The preview and the report that follow it are in reports.py."""

from uuid import UUID

from django import forms
from django.core.exceptions import BadRequest
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from nodepilot.core.admin.pages import actor_of, posted, refusal_as_form_error, render_page
from nodepilot.core.errors import Refusal
from workflows.admin.access import rights_of
from workflows.admin.folder_paths import FolderField
from workflows.admin.state import switch_on
from workflows.admin.switching import switch_each
from workflows.portability.admin.reports import report_url
from workflows.portability.bundle import Bundle
from workflows.portability.formats import read_files
from workflows.portability.importing import import_bundle
from workflows.portability.previewing import start_preview
from workflows.portability.reporting import visible_reports


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class ImportForm(forms.Form):
    uploads = forms.Field(
        label="Workflow files",
        widget=_FilesInput({"accept": ".json,application/json,.ois_export,.xml"}),
        help_text="Choose several at once if one workflow calls another.",
        error_messages={"required": "Choose a file to import."},
    )

    def clean_uploads(self) -> Bundle:
        uploads: list[UploadedFile[bytes]] = self.cleaned_data["uploads"]
        try:
            return read_files([(upload.name or "upload", upload) for upload in uploads])
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None


def upload(request: HttpRequest) -> HttpResponse:
    rights = rights_of(request)
    rights.require_may_add("import workflows")
    form = ImportForm(posted(request), request.FILES if request.method == "POST" else None)
    form.fields["folder"] = FolderField(rights, required=False, initial=request.GET.get("folder"))
    if form.is_valid():
        with refusal_as_form_error(form, even_forbidden=True):
            actor, entered = actor_of(request), form.cleaned_data
            bundle, folder = entered["uploads"], entered["folder"]
            # The form always asks for a preview. A script that posts to it has nobody to look at one.
            if "preview" in request.POST:
                return redirect(report_url(start_preview(actor, bundle, folder)))
            return redirect(report_url(import_bundle(actor, bundle, folder=folder).report.stored))
    return render_page(request, "admin/workflows/workflow/import.html", "Import workflows", form=form)


@require_safe
def show_result(request: HttpRequest) -> HttpResponse:
    """Leads to the user's last report."""
    own = visible_reports(rights_of(request)).filter(created_by=actor_of(request), is_preview=False)
    return redirect(report_url(own.first()))


@require_POST
def enable_imported(request: HttpRequest) -> HttpResponse:
    rights_of(request).require_may_add("import workflows")
    # The page names the workflows, since another tab may have imported others since.
    chosen = rights_of(request).workflows().filter(pk__in=_ids(request.POST.getlist("workflow")))
    switch_each(request, chosen, switch_on, "Enabled")
    shown = visible_reports(rights_of(request)).filter(pk__in=_ids(request.POST.getlist("report"))).first()
    return redirect(report_url(shown) if shown else "admin:workflows_workflow_imported")


def _ids(texts: list[str]) -> list[UUID]:
    try:
        return [UUID(text) for text in texts]
    except ValueError:
        raise BadRequest("A workflow id is malformed.") from None
