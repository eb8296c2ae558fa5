"""Downloading workflows as a file."""

from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from nodepilot.core.admin.pages import actor_of, posted, render_page
from nodepilot.core.errors import Forbidden
from workflows.admin.access import rights_of, visible_workflow
from workflows.admin.extra_pages import register
from workflows.models import Workflow
from workflows.portability import exporting
from workflows.rights import Level


@register("<uuid:pk>/export/", "export")
@require_safe
def export_one(request: HttpRequest, pk: UUID) -> HttpResponse:
    """`?called=1` adds the workflows that it calls."""
    workflow = visible_workflow(request, pk, Level.EDIT, "export this workflow")
    with_called = request.GET.get("called") == "1"
    return exporting.export_workflows(actor_of(request), workflow, with_called=with_called).as_download()


@register("export/", "export_all")
def export_several(request: HttpRequest) -> HttpResponse:
    rights = rights_of(request)
    if not rights.holds_anywhere(Level.EDIT):
        raise Forbidden("You are not allowed to export workflows.")
    editable = rights.workflows(Level.EDIT).order_by(Lower("name"))
    form = forms.Form(posted(request))
    form.fields["workflows"] = forms.ModelMultipleChoiceField(
        editable.only("name"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Tick none to export all of them.",
    )
    form.fields["called"] = forms.BooleanField(label="With the workflows they call", required=False)
    if form.is_valid():
        chosen, with_called = form.cleaned_data["workflows"], form.cleaned_data["called"]
        chosen = editable.filter(pk__in=chosen) if chosen else None
        return exporting.export_workflows(actor_of(request), chosen, with_called=with_called).as_download()
    return render_page(request, "admin/workflows/workflow/export.html", "Export workflows", form=form)


@admin.action(description="Export selected workflows", permissions=["change"])
def export_workflows(_: object, request: HttpRequest, workflows: QuerySet[Workflow]) -> HttpResponse | None:
    return _export_selected(request, workflows, with_called=False)


@admin.action(description="Export selected workflows, with those they call", permissions=["change"])
def export_with_called(_: object, request: HttpRequest, workflows: QuerySet[Workflow]) -> HttpResponse | None:
    return _export_selected(request, workflows, with_called=True)


def _export_selected(
    request: HttpRequest, workflows: QuerySet[Workflow], *, with_called: bool
) -> HttpResponse | None:
    try:
        return exporting.export_workflows(actor_of(request), workflows, with_called=with_called).as_download()
    except Forbidden as refusal:
        messages.error(request, f"{refusal} Nothing was exported.")
        return None
