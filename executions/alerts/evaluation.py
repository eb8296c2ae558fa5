"""Applies the rules. Any cluster may do so at any time: a lock and a transaction make it happen once."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from executions.alerts import credential_condition, feed, run_conditions  # noqa: F401
from executions.alerts.access import Authors
from executions.alerts.watch import Sightings, Watch, conditions
from executions.models.alerts import AlertRule, AlertScan

CHECK_EVERY = timedelta(seconds=10)
"""For what no run's end announces: time passing, triggers and credentials."""

_BATCHES_PER_CALL = 10


def evaluate(now: datetime | None = None) -> None:
    for _ in range(_BATCHES_PER_CALL):
        # Decided by reading alone, so that an idle installation hardly takes SQLite's write lock.
        if not (_is_due(now or timezone.now()) and _evaluate_batch(now)):
            return


def _is_due(now: datetime) -> bool:
    if not AlertRule.objects.filter(is_enabled=True).exists():
        return False
    scan = AlertScan.objects.first()
    return scan is None or _is_time_to_check(scan, now) or feed.has_news(scan)


def _is_time_to_check(scan: AlertScan, now: datetime) -> bool:
    # A host whose clock ran ahead must not silence the others.
    return scan.checked_at is None or abs(now - scan.checked_at) >= CHECK_EVERY


@transaction.atomic
def _evaluate_batch(now: datetime | None) -> bool:
    """True if more runs are waiting."""
    scan = feed.hold_scan(now or timezone.now())
    now = now or timezone.now()
    runs = feed.take(scan, now)
    has_more = len(runs) == feed.RUNS_PER_BATCH
    # Not in the middle of a backlog, which may hold the success that a rule is waiting for.
    is_checking = not has_more and _is_time_to_check(scan, now)
    authors, sightings = Authors(), Sightings(scan.first_seen, now)
    for rule in AlertRule.objects.filter(is_enabled=True).select_related("author", "workflow", "folder"):
        is_concerned = any(rule.workflow_id in (None, run.workflow_id) for run in runs)
        if not (is_checking or is_concerned) or authors.objection(rule):
            continue
        watch, condition = Watch(rule, authors.rights(rule), now, sightings), conditions[rule.condition]
        if own := [
            run for run in runs if run.completed_at >= rule.armed_at and run.workflow_id in watch.workflows
        ]:
            condition.count(watch, own)
        if is_checking:
            condition.check(watch)
    if is_checking:
        scan.checked_at, scan.first_seen = now, sightings.current
    scan.save()
    return has_more
