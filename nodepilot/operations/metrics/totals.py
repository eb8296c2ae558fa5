"""Adds each ended run and its steps to the stored totals once, reading only the recent runs."""

import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from executions.models import Execution, Step
from executions.models.totals import CountedRun, Total, TotalsScan
from executions.states import LIVE, RunOutcome

WINDOW = timedelta(minutes=2)
"""How long after its end, by its worker's clock, a run may be stored and still count."""

DURATION_BOUNDS = (0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 6 * 3600, 24 * 3600, float("inf"))
_RUNS_PER_BATCH = 200
_SECONDS_PER_CALL = 2


def begin() -> None:
    """Nothing is counted until somebody asks for metrics."""
    now = timezone.now()
    TotalsScan.objects.get_or_create(pk=1, defaults={"since": now - WINDOW, "caught_up_at": now})


def keep_up() -> None:
    deadline = time.monotonic() + _SECONDS_PER_CALL
    while _count_batch() and time.monotonic() < deadline:
        pass


@transaction.atomic
def _count_batch() -> bool:
    """True if more runs may be waiting."""
    if not (scan := TotalsScan.objects.select_for_update().first()):
        return False
    now = timezone.now()
    columns = ("pk", "workflow_id", "outcome", "admitted_at", "completed_at")
    runs = list(_uncounted(scan).values_list(*columns)[:_RUNS_PER_BATCH])
    _add(_amounts(runs))
    CountedRun.objects.bulk_create(CountedRun(run[0], run[4]) for run in runs)
    if len(runs) == _RUNS_PER_BATCH:
        return True
    # One call behind the present: after an outage, workers first store what they had held back.
    scan.since, scan.caught_up_at = max(scan.since, min(scan.caught_up_at, now) - WINDOW), now
    scan.save()
    CountedRun.objects.filter(completed_at__lt=scan.since).delete()
    return False


def _uncounted(scan: TotalsScan) -> QuerySet[Execution]:
    is_counted = Exists(CountedRun.objects.filter(run_id=OuterRef("pk")))
    # Naming every outcome lets it use the index of ended runs.
    ended = Execution.objects.whole().filter(completed_at__isnull=False, outcome__in=["", *RunOutcome])
    return ended.filter(~is_counted, completed_at__gte=scan.since)


def _amounts(runs: list[Any]) -> Iterator[tuple[tuple[str, str, str], float]]:
    """For each thing to count: its total's kind, subject and ending, and the seconds that it took."""
    for _, workflow_id, outcome, admitted_at, completed_at in runs:
        seconds = _seconds(admitted_at, completed_at)
        yield (Total.Kind.RUNS, str(workflow_id), outcome or "skipped"), seconds
        if admitted_at:
            bound = next(bound for bound in DURATION_BOUNDS if seconds <= bound)
            yield (Total.Kind.RUN_DURATIONS, str(bound), ""), seconds
    for kind, status, machine_id, *times in _steps_of([run[0] for run in runs]):
        yield (Total.Kind.STEPS, kind, status.lower()), _seconds(*times)
        if machine_id:
            yield (Total.Kind.REMOTE_STEPS, str(machine_id), status.lower()), _seconds(*times)


def _steps_of(run_ids: list[UUID]) -> Iterator[Any]:
    """With those of their inline loop bodies, however deep."""
    runs = Execution.objects.filter(pk__in=run_ids)
    while runs.exists():
        steps = Step.objects.filter(execution__in=runs).exclude(status__in=LIVE).order_by()
        yield from steps.values_list("type", "status", "machine_id", "started_at", "completed_at").iterator()
        runs = Execution.objects.filter(parent__in=runs).exclude(scope="")


def _seconds(start: datetime | None, end: datetime | None) -> float:
    return max(0, (end - start).total_seconds()) if start and end else 0


def _add(amounts: Iterator[tuple[tuple[str, str, str], float]]) -> None:
    durations = defaultdict(list)
    for key, seconds in amounts:
        durations[key].append(seconds)
    stored = Total.objects.filter(subject__in={subject for _, subject, _ in durations})
    before = {row[:3]: row[3:] for row in stored.values_list("kind", "subject", "ending", "count", "seconds")}
    totals = []
    for (kind, subject, ending), each in durations.items():
        count, seconds = before.get((kind, subject, ending), (0, 0))
        totals.append(Total(None, kind, subject, ending, count + len(each), seconds + sum(each)))
    Total.objects.bulk_create(
        totals,
        update_conflicts=True,
        unique_fields=["kind", "subject", "ending"],
        update_fields=["count", "seconds"],
    )
