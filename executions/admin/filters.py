"""The filters and the search of the run list."""

import re
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest
from django.utils import timezone

from executions.models import Execution
from executions.states import LIVE, RunOutcome, Status
from nodepilot.core.admin.pages import ConditionFilter
from nodepilot.core.models import User
from workflows.admin.access import rights_of
from workflows.definition.problems import shorten
from workflows.models import Workflow

_MOST_WORKFLOW_CHOICES = 10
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
    """Offers the workflows that ran last. The search and each workflow's page reach the others."""

    title = parameter_name = "workflow"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Choices:
        workflows = rights_of(request).workflows()
        runs = Execution.objects.newest_of(OuterRef("pk"))
        ran = workflows.alias(last_run=Subquery(runs.values("created_at")[:1])).filter(last_run__isnull=False)
        names = dict(ran.order_by("-last_run").values_list("pk", "name")[:_MOST_WORKFLOW_CHOICES])
        if chosen := _id_range(self.value() or ""):
            names.update(workflows.filter(pk=chosen[0]).values_list("pk", "name"))
        return sorted(((str(pk), shorten(name, 60)) for pk, name in names.items()), key=lambda pair: pair[1])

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


def search(runs: QuerySet[Execution], text: str) -> QuerySet[Execution]:
    """Looks in the small tables first, so that the runs are found through their indexes."""
    if not (text := text.strip()):
        return runs
    found = Q(workflow__in=list(Workflow.objects.filter(name__icontains=text).values_list("pk", flat=True)))
    found |= Q(started_by__in=list(User.objects.filter(username__iexact=text).values_list("pk", flat=True)))
    if ids := _id_range(text.lower().removeprefix("run ")):
        found |= Q(pk__range=ids)
    if day := _day_range(text):
        found |= Q(created_at__gte=day[0], created_at__lt=day[1])
    return runs.filter(found)


def _id_range(start: str) -> tuple[UUID, UUID] | None:
    """The lowest and the highest id that begin like this."""
    digits = start.replace("-", "")
    if not re.fullmatch(r"[0-9a-fA-F]{8,32}", digits):
        return None
    return UUID(digits.ljust(32, "0")), UUID(digits.ljust(32, "f"))


def _day_range(text: str) -> tuple[datetime, datetime] | None:
    if not re.fullmatch(r"2\d{3}-\d\d-\d\d", text):
        return None
    try:
        start = timezone.make_aware(datetime.fromisoformat(text))
    except ValueError:
        return None
    return start, start + timedelta(days=1)
