"""The page that holds the designer. Its source is in workflows/designer."""

from uuid import UUID

from csp.constants import NONCE, SELF
from csp.decorators import csp_update
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_safe

from nodepilot.core.admin.pages import render_page
from workflows.admin import extra_pages
from workflows.admin.access import visible_workflow


@extra_pages.register("<uuid:pk>/designer/", "designer")
@require_safe
@ensure_csrf_cookie
# The code editor writes its own style element.
@csp_update({"style-src": [SELF, NONCE]})  # type: ignore[untyped-decorator]
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    workflow = visible_workflow(request, pk)
    return render_page(request, "admin/workflows/workflow/designer.html", workflow.name, workflow=workflow)
