"""Deletes what has had its time, in transactions that are short enough not to hold up any run.

Alerts, triggers and sign-ins prune their own tables; docs/operating/retention.md lists them all.
"""

import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.db import OperationalError, connection, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django_q.models import Task

from executions.engine.storage import deleting
from executions.models import Execution, OnceKey, SharedInputs
from executions.models.alerts import AlertIncident, AlertMark, AlertRule, AlertScan
from executions.models.totals import TotalsScan
from executions.states import LIVE
from nodepilot.core.append_only import audit_log_unguarded
from nodepilot.core.bulk import let_others_write
from nodepilot.core.models import AuditEntry
from workflows.models.import_report import ImportReport
from workflows.portability.previewing import KEPT_FOR as PREVIEWS_KEPT

TASKS_KEPT = timedelta(days=30)
ROWS_PER_BATCH = 1000
_REPORTS_PER_BATCH = 5
# Housekeeping may share its worker with the heartbeat, which must not be late.
_SECONDS_PER_MINUTE = 3
_MOST_DAYS = 100 * 365
_LOCK_NOT_AVAILABLE = "55P03"


def prune_for_a_moment() -> None:
    prune(_SECONDS_PER_MINUTE)


def prune(seconds: float = float("inf")) -> Counter[str]:
    """Returns how many of what it deleted. The kinds take turns, so that none has to wait for another."""
    deadline, deleted = time.monotonic() + seconds, Counter[str]()
    jobs = _jobs(timezone.now())
    while True:
        batch = +Counter({name: delete_some() for name, delete_some in jobs.items()})
        deleted += batch
        jobs = {name: jobs[name] for name in batch}
        if not jobs or time.monotonic() >= deadline:
            return deleted
        let_others_write()


def _jobs(now: datetime) -> dict[str, Callable[[], int]]:
    previews = ImportReport.objects.filter(is_preview=True, created_at__lt=now - PREVIEWS_KEPT)
    is_used = Exists(Execution.objects.filter(shared_inputs=OuterRef("pk")))
    # The runs of one that was stored just now may not be committed yet.
    unused = SharedInputs.objects.filter(~is_used, stored_at__lt=now - timedelta(minutes=10))
    jobs: dict[str, Callable[[], int]] = {
        "import previews": partial(_delete_some, previews, _REPORTS_PER_BATCH),
        "shared inputs": partial(_delete_some, unused, _REPORTS_PER_BATCH),
        # django-q2 keeps the last 250 successes, but every failure.
        "task results": partial(_delete_some, Task.objects.filter(stopped__lt=now - TASKS_KEPT)),
    }
    if days := settings.NODEPILOT_KEEP_RUNS_DAYS:
        before = now - timedelta(min(days, _MOST_DAYS))
        reports = ImportReport.objects.filter(created_at__lt=before)
        jobs["runs"] = partial(_delete_runs, before)
        jobs["import reports"] = partial(_delete_some, reports, _REPORTS_PER_BATCH)
    if days := settings.NODEPILOT_KEEP_AUDIT_DAYS:
        # Whole days, so that the audit log's guard is lifted once a day and not each minute.
        before = (now - timedelta(min(days, _MOST_DAYS))).replace(hour=0, minute=0, second=0, microsecond=0)
        jobs["audit entries"] = partial(_delete_audit_entries, before)
        jobs["admin history entries"] = partial(_delete_some, LogEntry.objects.filter(action_time__lt=before))
    return jobs


def _delete_some(rows: QuerySet[Any], most: int = ROWS_PER_BATCH) -> int:
    chosen = list(rows.order_by().values_list("pk", flat=True)[:most])
    return rows.filter(pk__in=chosen).only("pk").delete()[0] if chosen else 0


def _delete_runs(before: datetime) -> int:
    expired = _expired_runs(before)
    if not (chosen := deleting.next_batch(expired.order_by("created_at"))):
        return 0
    with transaction.atomic():
        # A retry locks the run that it resumes. So lock first, and then look again.
        locked = Execution.objects.filter(pk__in=chosen).select_for_update(skip_locked=True)
        still_expired = expired.filter(pk__in=list(locked.values_list("pk", flat=True)))
        return deleting.delete_first_of(list(still_expired.values_list("pk", flat=True)))


def _expired_runs(before: datetime) -> QuerySet[Execution]:
    """A child goes only after its parent, since a retry of the parent reads which items have succeeded."""
    # Negated, or SQLite would take the index on the parent and read every run that has none.
    runs = Execution.objects.filter(created_at__lt=before, completed_at__lt=before).exclude(
        parent__isnull=False
    )
    is_resumed = Exists(Execution.objects.filter(resumes=OuterRef("pk")))
    runs = runs.filter(~is_resumed).exclude(pk__in=_ancestors_of_live_runs())
    doubts = OnceKey.objects.filter(state=OnceKey.State.UNKNOWN, run_id__isnull=False)
    incidents = AlertIncident.objects.filter(closed_at=None, run_id__isnull=False)
    runs = runs.exclude(Q(pk__in=doubts.values("run_id")) | Q(pk__in=incidents.values("run_id")))
    # What alerts and metrics have yet to read, as when no worker ran for a long time.
    if AlertRule.objects.filter(is_enabled=True).exists() and (alerts := AlertScan.objects.first()):
        awaited = AlertMark.objects.filter(is_awaited=True).values("run_id")
        runs = runs.exclude(Q(created_at__gte=alerts.since) | Q(pk__in=awaited))
    if totals := TotalsScan.objects.first():
        runs = runs.filter(completed_at__lt=totals.since)
    return runs


def _ancestors_of_live_runs() -> set[UUID]:
    """The ended ones: a run that was started without waiting can outlive them."""
    found: set[UUID] = set()
    children = Execution.objects.live().filter(parent__isnull=False).exclude(parent__status__in=LIVE)
    while parents := set(children.values_list("parent_id", flat=True)) - found - {None}:
        found |= parents
        children = Execution.objects.filter(pk__in=parents)
    return found


def _delete_audit_entries(before: datetime) -> int:
    """The one way past the append-only guard. It leaves an entry of its own."""
    chosen = list(
        AuditEntry.objects.filter(at__lt=before).order_by("at").values_list("pk", flat=True)[:ROWS_PER_BATCH]
    )
    if not chosen:
        return 0
    try:
        with transaction.atomic():
            if connection.vendor == "postgresql":
                # Lifting the guard locks the table. Waiting for that behind a backup would stop every start.
                with connection.cursor() as cursor:
                    cursor.execute("SET LOCAL lock_timeout = '200ms'")
            with audit_log_unguarded(connection.alias):
                _, counts = QuerySet(AuditEntry).filter(pk__in=chosen).delete()
            deleted = counts.get(AuditEntry._meta.label, 0)
            detail = f"{deleted:,} entries from before {before:%Y-%m-%d}"
            AuditEntry.objects.create(action="audit.prune", object_name="Audit log", detail=detail)
    except OperationalError as error:
        if getattr(error.__cause__, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
            raise
        return 0
    return deleted
