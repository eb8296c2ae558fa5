"""The list of runs, and the addresses of the pages behind it."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.db.models import QuerySet
from django.db.models.functions import Left
from django.http import HttpRequest
from django.urls import URLPattern, reverse
from django.utils.html import format_html, format_html_join

from executions.admin import filters, run_page
from executions.admin.display import RunRow, without_payloads
from executions.models import Execution
from executions.models.runs import WHOLE_RUN
from executions.retrying.admin import retry
from executions.search.finding import Search, enough_for
from nodepilot.core.admin.pages import BoundedPaginator, ReadOnlyAdmin
from nodepilot.core.api.fields import SearchText
from workflows.admin.access import RightsAdmin, rights_of
from workflows.definition.problems import shorten
from workflows.definition.values import parse_or_missing, to_text

_SHOWN_CHARACTERS = 400
_READ_CHARACTERS = 2000


def _for_rows(runs: QuerySet[Execution]) -> QuerySet[Execution]:
    return without_payloads(runs).annotate(
        inputs_start=Left("inputs_json", _READ_CHARACTERS),
        error_start=Left("error_message", _READ_CHARACTERS),
    )


def _as_pairs(inputs_json: str) -> str:
    """JSON that was cut off stays as it is."""
    if not isinstance(inputs := parse_or_missing(inputs_json), dict):
        return inputs_json
    return ", ".join(f"{name}: {to_text(value)}" for name, value in inputs.items())


def _column(name: str, heading: str) -> Callable[[Any, Execution], str]:
    """Shows that property of a RunRow."""
    return admin.display(description=heading)(lambda _, run: getattr(RunRow(run), name))


@admin.register(Execution)
class ExecutionAdmin(RightsAdmin[Execution], ReadOnlyAdmin[Execution]):
    change_list_template = "admin/executions/execution/list.html"
    list_display = ("run", "workflow_name", "state", "started", "duration", "origin", "details")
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
    search_help_text = (
        "By input, error, workflow, user, run id or day (YYYY-MM-DD). "
        'Every word must match; put a phrase in "quotes".'
    )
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
            self.route("<uuid:pk>/retry/", retry, "retry"),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Execution]:
        runs = run_page.visible_runs(request)
        # A loop's items would flood the list, so they appear only under their parent.
        return _for_rows(runs if request.GET.get("parent") else runs.filter(WHOLE_RUN))

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Execution], search_term: str
    ) -> tuple[QuerySet[Execution], bool]:
        if not search_term.strip():
            return queryset, False
        if len(search_term) > SearchText.MOST_CHARACTERS:
            messages.error(
                request, f"The search is over the limit of {SearchText.MOST_CHARACTERS} characters."
            )
            return queryset.none(), False
        # The filter has refused what is no id.
        workflow_id = UUID(chosen) if (chosen := request.GET.get("workflow")) else None
        search = Search(search_term, rights_of(request), workflow_id)
        if request.GET.get("parent"):
            return queryset.filter(search.condition), False
        found = Execution.objects.filter(pk__in=search.newest(queryset, self._most_found(request)))
        return _for_rows(found).order_by("-created_at", "-pk"), False

    def get_paginator(self, request: HttpRequest, *arguments: Any, **options: Any) -> Any:
        paginator: Any = super().get_paginator(request, *arguments, **options)
        if request.GET.get("q", "").strip() and not request.GET.get("parent"):
            paginator.most = self._most_found(request)
        return paginator

    def _most_found(self, request: HttpRequest) -> int:
        page = request.GET.get("p", "")
        return enough_for(int(page[:9]) if page.isdecimal() else 1, self.list_per_page)

    @admin.display(description="inputs and error")
    def details(self, run: Any) -> str:
        texts = (("inputs", _as_pairs(run.inputs_start)), ("error", run.error_start))
        shown = ((kind, shorten(text, _SHOWN_CHARACTERS)) for kind, text in texts if text)
        return format_html_join("", '<div class="aside run-{0}" title="{1}">{1}</div>', shown)

    @admin.display(description="workflow")
    def workflow_name(self, run: Execution) -> str:
        url = reverse("admin:workflows_workflow_change", args=[run.workflow_id])
        return format_html('<a class="plain" href="{}">{}</a>', url, run.workflow.name)
