"""The home page: what runs, what failed, what comes next, and what needs a person."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from executions.cluster.shortages import shortages
from executions.models import Execution
from nodepilot.core.admin.pages import render_page
from nodepilot.dashboard import attention, outcome_chart, recent_runs
from workflows.admin.access import PageRights, rights_of
from workflows.models import Credential


def show(request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
    """With `?live`, only the part that the page's script keeps up to date."""
    context = describe(rights_of(request))
    if "live" in request.GET:
        return render(request, "admin/dashboard/live.html", context)
    return render_page(request, "admin/home.html", str(admin.site.index_title), **context)


def describe(rights: PageRights) -> dict[str, Any]:
    """No query here may read more rows as the history grows. benchmarks/dashboard.py prints their plans."""
    now = timezone.now()
    runs = recent_runs.visible(rights)
    live = recent_runs.live(runs)
    has_workflows = rights.workflows().exists()
    return {
        "has_workflows": has_workflows,
        # The first start adds examples, so it is the first run that ends the welcome.
        "is_new": not (has_workflows and Execution.objects.exists()),
        "has_rights": has_workflows or rights.sees_folders,
        "may_add": rights.may_add,
        "live": live,
        "failures": recent_runs.failures(runs, now),
        "failure_days": recent_runs.FAILURE_PERIOD.days,
        "chart": outcome_chart.chart(runs, now),
        "workers": attention.workers(rights, live.by_cluster),
        "shortages": shortages(rights),
        "triggers": attention.triggers(rights),
        "held_credentials": rights.visible(Credential).filter(held_at__isnull=False),
        "incidents": attention.incidents(rights),
        "once_keys": attention.once_keys(rights),
    }
