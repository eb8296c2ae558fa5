"""Hands out each ended run exactly once, at a cost that does not depend on how many runs are stored.

A cursor on the time of a run's end would miss runs, since that time comes from a worker's clock and is
committed later. So the runs of the last few minutes are marked when counted, and older ones while they live.
"""

from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from executions.models import Execution
from executions.models.alerts import AlertMark, AlertScan
from executions.states import LIVE

WINDOW = timedelta(minutes=2)
"""How late the row of a new run may appear."""

RUNS_PER_BATCH = 500


class EndedRun(NamedTuple):
    id: UUID
    workflow_id: UUID
    outcome: str
    created_at: datetime
    admitted_at: datetime | None
    completed_at: datetime


def counted_runs() -> QuerySet[Execution]:
    """Drafts, debug runs, step tests and inline loop bodies say nothing about production."""
    return Execution.objects.filter(mode=Execution.Mode.NORMAL, scope="")


def hold_scan(now: datetime) -> AlertScan:
    """Locked until the transaction ends."""
    fresh = {"since": now - WINDOW, "next_since": now - WINDOW}
    return AlertScan.objects.select_for_update().get_or_create(pk=1, defaults=fresh)[0]


def restart(scan: AlertScan, now: datetime) -> None:
    """Skips the time in which no rule was looking."""
    scan.since = scan.next_since = now - WINDOW
    _await_live_runs()


def has_news(scan: AlertScan) -> bool:
    return any(runs.exists() for runs in _uncounted(scan))


def take(scan: AlertScan, now: datetime) -> list[EndedRun]:
    """The next batch, in the order of their ends. They count as handed out if the transaction commits."""
    if scan.since > now:
        # A clock was ahead, and has been put right.
        restart(scan, now)
    is_turning = now - scan.next_since >= WINDOW
    if is_turning:
        # First, so that a run which ends meanwhile is found one way or the other.
        _await_live_runs()
    found = [
        EndedRun(*row)
        for runs in _uncounted(scan)
        for row in runs.order_by("completed_at").values_list(*EndedRun._fields)[:RUNS_PER_BATCH]
    ]
    batch = sorted(found, key=lambda run: run.completed_at)[:RUNS_PER_BATCH]
    AlertMark.objects.bulk_create(
        [AlertMark(run.id, run.created_at, is_awaited=False) for run in batch],
        update_conflicts=True,
        unique_fields=["run_id"],
        update_fields=["is_awaited"],
    )
    if is_turning and len(batch) < RUNS_PER_BATCH:
        # Never straight to the present: after an outage, workers first store what they had held back.
        scan.since, scan.next_since = scan.next_since, now
        is_stored = Exists(Execution.objects.filter(pk=OuterRef("run_id")))
        AlertMark.objects.filter(Q(is_awaited=False) | ~is_stored, created_at__lt=scan.since).delete()
    return batch


def _uncounted(scan: AlertScan) -> list[QuerySet[Execution]]:
    # No filter on the status, or SQLite would take that index and read every run that ever succeeded.
    ended = counted_runs().filter(completed_at__isnull=False)
    is_marked = Exists(AlertMark.objects.filter(run_id=OuterRef("pk")))
    return [
        ended.filter(~is_marked, created_at__gte=scan.since),
        ended.filter(pk__in=AlertMark.objects.filter(is_awaited__in=[True]).values("run_id")),
    ]


def _await_live_runs() -> None:
    is_marked = Exists(AlertMark.objects.filter(run_id=OuterRef("pk")))
    live = counted_runs().filter(~is_marked, status__in=LIVE).values_list("pk", "created_at")
    AlertMark.objects.bulk_create([AlertMark(pk, created_at, is_awaited=True) for pk, created_at in live])
