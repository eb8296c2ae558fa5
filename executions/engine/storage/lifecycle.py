"""Changes to runs that no driver owns. Each must be called inside a transaction."""

from collections.abc import Callable, Iterable
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from executions.engine.storage import doorbell, suspects
from executions.models import DriverLease, Execution, Signal, Step
from executions.models.masking import RunSecrets, Sweep
from executions.states import LIVE, UNDER_WAY, Ending, Status
from nodepilot.core.quick_sql import compiled, insert_missing

_MOST_CLOSED_AT_ONCE = 500

before_closing: list[Callable[[list[UUID], str], None]] = []
"""Called with runs that end without a driver and the reason, before their steps are settled."""


def cancel_runs(runs: QuerySet[Execution], message: str) -> None:
    """End those that have no owner, and ask the owners of the others to."""
    live = runs.filter(status__in=LIVE)
    unowned = live.filter(owner=None).only("parent", "is_detached", "family")
    while some := list(unowned.select_for_update(no_key=True, of=["self"])[:_MOST_CLOSED_AT_ONCE]):
        _close_all(some, Ending.cancelled(message))
    asked = [
        Signal(execution_id=pk, kind=Signal.Kind.CANCEL, message=message)
        for pk in live.values_list("pk", flat=True)
    ]
    if asked:
        Signal.objects.bulk_create(asked)
        doorbell.ring()


def close(execution: Execution, ending: Ending) -> None:
    """End a run whose row the caller has locked, without a driver."""
    _close_all([execution], ending)


def _close_all(runs: list[Execution], ending: Ending) -> None:
    now, run_ids = timezone.now(), [run.pk for run in runs]
    for hook in before_closing:
        hook(run_ids, ending.step_reason)
    steps = Step.objects.filter(execution__in=run_ids)
    settled = {"completed_at": now, "wake_at": None, "sealed_input": "", "sealed_wait": ""}
    steps.filter(status__in=UNDER_WAY, in_doubt=True).update(
        status=Status.CANCELLED, reason=f"Interrupted, outcome unknown. {ending.step_reason}", **settled
    )
    steps.filter(status__in=UNDER_WAY).update(status=Status.CANCELLED, reason=ending.step_reason, **settled)
    steps.filter(status=Status.PENDING).update(status=Status.SKIPPED, reason=ending.step_reason)
    Execution.objects.filter(pk__in=run_ids).update(**ended_fields(ending), completed_at=now)
    cancel_runs(Execution.objects.filter(parent__in=run_ids, is_detached=False), "Its parent run ended.")
    Signal.objects.filter(execution__in=run_ids).delete()
    tell_parents(runs)
    families = {run.family_key for run in runs if run.is_detached or not run.parent_id}
    for family in set(RunSecrets.objects.filter(family__in=families).values_list("family", flat=True)):
        # A driver would have masked the family's rows once more at the run's end.
        Sweep.objects.filter(family=family).delete()
        Sweep.objects.create(family=family)
    doorbell.ring()


def ended_fields(ending: Ending) -> dict[str, object]:
    return {
        "status": ending.status,
        "outcome": ending.outcome,
        "error_message": ending.message,
        "stopping_as": "",
        "owner": None,
        "wake_at": None,
        "queued_at": None,
    }


def tell_parents(ended: Iterable[Execution]) -> bool:
    """True if any parent waits."""
    parents = {child.pk: child.parent_id for child in ended if child.parent_id and not child.is_detached}
    if not parents:
        return False
    waiting = {pk for pk, status in _statuses(list(set(parents.values()))) if status in LIVE}
    signals = [
        Signal(execution_id=parent, kind=Signal.Kind.CHILD_ENDED, child_id=child)
        for child, parent in parents.items()
        if parent in waiting
    ]
    if signals:
        insert_missing(signals)
    return bool(signals)


@compiled
def _statuses(run_ids: list[UUID]) -> QuerySet[Execution, Any]:
    return Execution.objects.filter(pk__in=run_ids).values_list("pk", "status")


def expired_leases() -> QuerySet[DriverLease]:
    return DriverLease.objects.filter(expires_at__lt=Now())


def reap(leases: QuerySet[DriverLease]) -> int:
    """Take the runs away from drivers that are dead or silent. Returns how many runs that frees."""
    freed = 0
    for lease in list(leases.select_for_update(skip_locked=True)):
        for execution in suspects.convicted_by(lease):
            close(execution, Ending.failed(suspects.KILLS_WORKERS))
        freed += suspects.release_runs(lease)
        lease.delete()
    if freed:
        doorbell.ring()
    return freed
