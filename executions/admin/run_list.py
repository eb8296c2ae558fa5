"""The list of runs, and the addresses of the pages behind it."""

from collections.abc import Callable
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern, reverse
from django.utils.html import format_html

from executions.admin import filters, run_page
from executions.admin.display import RunRow, without_payloads
from executions.models import Execution
from executions.models.runs import WHOLE_RUN
from nodepilot.core.admin.pages import BoundedPaginator, ReadOnlyAdmin
from workflows.admin.access import RightsAdmin


def _column(name: str, heading: str) -> Callable[[Any, Execution], str]:
    """Shows that property of a RunRow."""
    return admin.display(description=heading)(lambda _, run: getattr(RunRow(run), name))


@admin.register(Execution)
class ExecutionAdmin(RightsAdmin[Execution], ReadOnlyAdmin[Execution]):
    change_list_template = "admin/executions/execution/list.html"
    list_display = ("run", "workflow_name", "state", "started", "duration", "origin")
    run = _column("link", "run")
    state = _column("badge", "status")
    started = _column("started", "started")
    duration = _column("duration", "duration")
    origin = _column("origin", "how it started")
    list_filter = (
        filters.ParentFilter,
        filters.StatusFilter,
        filters.WorkflowFilter,
        filters.DateFilter,
        filters.LevelFilter,
        filters.OutcomeFilter,
    )
    # Django shows the search box only if this is set; `get_search_results` does the searching.
    search_fields = ("workflow__name",)
    search_help_text = "By workflow name, run id, user name or day (YYYY-MM-DD)."
    ordering = ("-created_at",)
    sortable_by = ()
    paginator = BoundedPaginator
    list_per_page = 50
    show_full_result_count = False

    def pages(self) -> list[URLPattern]:
        return [
            *self.object_routes(run_page.show),
            self.route("<uuid:pk>/live/", run_page.show_progress, "live"),
            self.route("<uuid:pk>/steps/<int:position>/", run_page.show_step, "step"),
            self.route("<uuid:pk>/cancel/", run_page.cancel, "cancel"),
            self.route("<uuid:pk>/retry/", run_page.retry, "retry"),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Execution]:
        runs = run_page.visible_runs(request)
        # A loop's items would flood the list, so they appear only under their parent.
        return without_payloads(runs if request.GET.get("parent") else runs.filter(WHOLE_RUN))

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Execution], search_term: str
    ) -> tuple[QuerySet[Execution], bool]:
        return filters.search(queryset, search_term), False

    @admin.display(description="workflow")
    def workflow_name(self, run: Execution) -> str:
        url = reverse("admin:workflows_workflow_change", args=[run.workflow_id])
        return format_html('<a class="plain" href="{}">{}</a>', url, run.workflow.name)
