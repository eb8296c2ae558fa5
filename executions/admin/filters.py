"""The filters of the run list."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.db.models.functions import Lower
from django.http import HttpRequest
from django.utils import timezone

from executions.states import LIVE, RunOutcome, Status
from nodepilot.core.admin.pages import ConditionFilter
from workflows.admin.access import rights_of
from workflows.definition.problems import shorten

Choices = list[tuple[str, str]]


class StatusFilter(ConditionFilter):
    title = parameter_name = "status"
    options = {status.value: (status.value, Q(status=status)) for status in Status}

    def condition(self, value: str) -> Q:
        if value != Status.SUCCEEDED:
            return super().condition(value)
        # Most runs succeed. Given `=`, SQLite fetches them all by status and sorts them, instead of
        # reading the newest by time.
        return ~Q(status__in=[status for status in Status if status != Status.SUCCEEDED])


class OutcomeFilter(ConditionFilter):
    title = parameter_name = "outcome"
    # A run that is being stopped has its outcome already, but does not show it yet.
    options = {
        outcome.value: (label, Q(outcome=outcome) & ~Q(status__in=LIVE))
        for outcome, label in (
            (RunOutcome.OK, "Succeeded in full"),
            (RunOutcome.PARTIAL, "Succeeded in part"),
            (RunOutcome.FAILED, "Failed"),
            (RunOutcome.CANCELLED, "Cancelled"),
        )
    }


class LevelFilter(ConditionFilter):
    title = parameter_name = "level"
    options = {"top": ("Top-level runs", Q(depth=0)), "child": ("Child runs", Q(depth__gt=0))}


class DateFilter(ConditionFilter):
    title = "date"
    parameter_name = "started"
    _periods = {
        "hour": ("Last hour", timedelta(hours=1)),
        "day": ("Last 24 hours", timedelta(days=1)),
        "week": ("Last 7 days", timedelta(days=7)),
        "month": ("Last 30 days", timedelta(days=30)),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> Choices:
        return [(value, label) for value, (label, _) in self._periods.items()]

    def condition(self, value: str) -> Q:
        return Q(created_at__gte=timezone.now() - self._periods[value][1])


class WorkflowFilter(ConditionFilter):
    title = parameter_name = "workflow"
    template = "admin/parts/select_filter.html"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Choices:
        self.other_parameters = [pair for pair in request.GET.items() if pair[0] not in ("workflow", "p")]
        names = rights_of(request).workflows().order_by(Lower("name")).values_list("pk", "name")
        return [(str(pk), shorten(name, 60)) for pk, name in names]

    def condition(self, value: str) -> Q:
        return Q(workflow=UUID(value))


class ParentFilter(ConditionFilter):
    """Appears only when a run's page links to its children."""

    title = "parent run"
    parameter_name = "parent"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Choices:
        return [(value, f"Run {value[:8]}")] if (value := self.value()) else []

    def condition(self, value: str) -> Q:
        return Q(parent=UUID(value))
