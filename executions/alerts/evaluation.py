"""Applies the rules. Any cluster may do so at any time: a lock and a transaction make it happen once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db import Error, transaction
from django.db.models import Q
from django.utils import timezone

from executions.alerts import feed
from executions.alerts.access import Authors
from executions.alerts.conditions import CredentialOnHold, LongRun, NoSuccess, Streak
from executions.alerts.incidents import SUSPENDED, Finding
from executions.alerts.watch import Condition, Round, Watch
from executions.models.alerts import AlertRule, AlertScan

logger = logging.getLogger(__name__)

CHECK_EVERY = timedelta(seconds=10)
"""For what no run's end announces: time passing, triggers and credentials."""

_BATCHES_PER_CALL = 10

conditions: dict[str, Condition] = {
    each.name: each for each in (Streak(), NoSuccess(), LongRun(), CredentialOnHold())
}
"""An app that this one may not import adds its own when it is ready."""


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
    authors, shared = Authors(), Round(now, scan.first_seen)
    rules = AlertRule.objects.filter(is_enabled=True).select_related("author", "workflow", "folder")
    if not is_checking:
        rules = rules.filter(Q(workflow=None) | Q(workflow__in={run.workflow_id for run in runs}))
    watches = []
    for rule in rules:
        watch, objection = Watch(rule, authors.rights(rule), shared), authors.objection(rule)
        with _isolated(watch):
            _follow_suspension(watch, objection)
        if not objection:
            watches.append(watch)
    for watch in watches:
        own = [run for run in runs if run.workflow_id in watch.workflows]
        if own := [run for run in own if run.completed_at >= watch.rule.armed_at]:
            with _isolated(watch):
                conditions[watch.rule.condition].count(watch, own)
    if is_checking:
        for watch in watches:
            with _isolated(watch):
                conditions[watch.rule.condition].check(watch)
        scan.checked_at, scan.first_seen = now, shared.seen
    scan.save()
    return has_more


@contextmanager
def _isolated(watch: Watch) -> Iterator[None]:
    """A fault in one rule must not silence all the others."""
    try:
        yield
    except Error:
        raise
    except Exception:
        logger.exception("The alert rule %r could not be evaluated.", watch.rule.name)


def _follow_suspension(watch: Watch, objection: str) -> None:
    """A rule that stops watching says so, since silence would pass for "all is well"."""
    if objection:
        summary = f"The alert rule '{watch.rule.name}' is suspended, and watches nothing."
        # Not the objection itself, which has the present name of what its author may no longer see.
        detail = (
            "Its author is deactivated, or no longer manages what it watches. Save the rule to take it over."
        )
        watch.open(Finding(SUSPENDED, summary, detail=detail))
    elif SUSPENDED in watch.incidents:
        # It has missed runs, so its counts would raise false alarms.
        watch.rule.tallies.all().delete()
        watch.close(SUSPENDED, f"The alert rule '{watch.rule.name}' is watching again.")
