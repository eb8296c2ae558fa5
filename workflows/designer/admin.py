"""The page that holds the designer. Its source is in workflows/designer."""

from uuid import UUID

from csp.constants import NONCE, SELF
from csp.decorators import csp_update
from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from nodepilot.core.admin.pages import actor_of, posted, refusal_as_form_error, render_page
from workflows.admin import extra_pages
from workflows.admin.access import rights_of, visible_workflow
from workflows.admin.folder_paths import FolderField
from workflows.admin.state import workflow_url
from workflows.models.workflow import MOST_NAME_CHARACTERS
from workflows.verbs import editing


class _NameForm(forms.Form):
    name = forms.CharField(max_length=MOST_NAME_CHARACTERS, widget=forms.TextInput({"autofocus": True}))


@extra_pages.register("new/", "new")
def create(request: HttpRequest) -> HttpResponse:
    rights = rights_of(request)
    rights.require_may_add("create workflows")
    form = _NameForm(posted(request))
    form.fields["folder"] = FolderField(rights, required=False, initial=request.GET.get("folder"))
    if form.is_valid():
        with refusal_as_form_error(form, even_forbidden=True):
            draft = editing.Draft(form.cleaned_data["name"], {"nodes": [], "edges": []})
            workflow = editing.create(actor_of(request), draft, folder=form.cleaned_data["folder"])
            return redirect(workflow_url(workflow, "designer"))
    return render_page(request, "admin/workflows/workflow/new.html", "New workflow", form=form)


@extra_pages.register("<uuid:pk>/designer/", "designer")  # type: ignore[arg-type]
@require_safe
@ensure_csrf_cookie
# The code editor writes its own style element. django-csp types a view as taking only the request.
@csp_update({"style-src": [SELF, NONCE]})  # type: ignore[arg-type]
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    workflow = visible_workflow(request, pk)
    return render_page(request, "admin/workflows/workflow/designer.html", workflow.name, workflow=workflow)
