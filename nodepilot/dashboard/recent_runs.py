"""The dashboard's lists of live and failed runs."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Case, Count, Max, QuerySet, When
from django.db.models.functions import Left

from executions.admin.display import RunRow, without_payloads
from executions.models import Execution
from executions.models.runs import ExecutionQuerySet
from executions.states import RunOutcome, Status
from workflows.rights import Rights

MOST_LISTED = 6
FAILURE_PERIOD = timedelta(days=7)
_MOST_ERROR_CHARACTERS = 300


@dataclass(frozen=True)
class LiveRuns:
    rows: list[RunRow]
    by_status: Counter[str]
    by_cluster: Counter[str]

    @property
    def total(self) -> int:
        return self.by_status.total()

    @property
    def statuses(self) -> list[tuple[str, int]]:
        return sorted(self.by_status.items(), reverse=True)


@dataclass(frozen=True)
class Failure:
    """A workflow's latest failed run, so that one that fails every minute does not hide the others."""

    row: RunRow
    error: str
    count: int


def visible(rights: Rights) -> ExecutionQuerySet:
    runs = Execution.objects.whole()
    if not rights.workflow_filter():
        return runs
    # No index answers a CASE. Given a plain condition, SQLite walks the whole history of a granted workflow.
    is_visible = Case(When(workflow__in=rights.workflows(), then=True), default=False)
    return runs.alias(is_visible=is_visible).filter(is_visible=True)


def live(runs: ExecutionQuerySet) -> LiveRuns:
    by_status, by_cluster = Counter[str](), Counter[str]()
    for status, cluster, count in runs.live().values_list("status", "cluster").annotate(Count("status")):
        by_status[status] += count
        by_cluster[cluster] += count
    # Sorting by time alone would invite the database to walk all runs in that order.
    pending_last = Case(When(status=Status.PENDING, then=1), default=0)
    first = without_payloads(runs.live(), "mode").order_by(pending_last, "created_at")[:MOST_LISTED]
    return LiveRuns([RunRow(run) for run in first], by_status, by_cluster)


def failures(runs: QuerySet[Execution], now: datetime) -> list[Failure]:
    failed = runs.filter(outcome=RunOutcome.FAILED)
    recent = failed.filter(completed_at__range=(now - FAILURE_PERIOD, now + timedelta(hours=1)))
    tallies = recent.values_list("workflow").annotate(last=Max("completed_at"), count=Count("completed_at"))
    counts = {(workflow, last): count for workflow, last, count in tallies.order_by("-last")[:MOST_LISTED]}
    found = without_payloads(failed.filter(completed_at__in=[last for _, last in counts]), "mode")
    latest = {
        (run.workflow_id, run.completed_at): run
        for run in found.annotate(error=Left("error_message", _MOST_ERROR_CHARACTERS))
    }
    return [
        Failure(RunRow(latest[key]), latest[key].error, count)
        for key, count in counts.items()
        if key in latest
    ]
