"""Finds a run that kills drivers among the runs that died with it.

Suspects are kept from the ordinary drivers, and begin no effect. At first they all share a driver. Whenever
theirs dies they are halved, until one dies alone.
"""

from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from django.db.models import F, QuerySet
from django.utils import timezone

from executions.engine.storage.lanes import locked
from executions.models import DriverLease, Execution
from executions.models.runs import SUSPECT
from executions.states import LOSSES_OF_A_SUSPECT
from nodepilot.core.quick_sql import compiled

_HALVED = LOSSES_OF_A_SUSPECT + 1
_DIED_ALONE = LOSSES_OF_A_SUSPECT + 2
_TRIAL_MARGIN_SECONDS = 3

KILLS_WORKERS = (
    "Its worker died again and again, twice while it ran nothing else. "
    "The run itself is the likely cause, for example by using too much memory."
)


class Group(NamedTuple):
    id: UUID | None
    """None for those that have not been halved."""
    trial_seconds: float | None
    """A driver that lives this long with them has cleared them."""


@compiled
def _first_waiting(cluster: str) -> QuerySet[Execution, Any]:
    return _waiting(cluster).values_list("suspect_group", "trial_seconds", "wake_at")[:1]


def _waiting(cluster: str) -> QuerySet[Execution]:
    waiting = Execution.objects.filter(SUSPECT, cluster=cluster, wake_at__isnull=False)
    return waiting.order_by("losses", "wake_at")


def next_group(cluster: str) -> Group | None:
    return next((Group(pk, seconds) for pk, seconds, _ in _first_waiting(cluster)), None)


def have_waited(cluster: str, now: datetime, wait: timedelta) -> bool:
    return any(since <= now - wait for *_, since in _first_waiting(cluster))


def lock_members(cluster: str, group: Group, most: int) -> list[UUID]:
    return list(locked(_waiting(cluster).filter(suspect_group=group.id)).values_list("pk", flat=True)[:most])


def begin_trial(lease_id: UUID) -> None:
    DriverLease.objects.filter(pk=lease_id).update(trial_began_at=timezone.now())


def convicted_by(lease: DriverLease) -> list[Execution]:
    """The run, if any, that the loss of this driver proves to be the cause."""
    runs = list(lease.runs.all()[:2]) if lease.trial_began_at else []
    return runs if len(runs) == 1 and runs[0].losses >= _DIED_ALONE else []


def release_runs(lease: DriverLease) -> int:
    """Takes its runs from a lost driver. Returns how many."""
    now = timezone.now()
    freed = {"owner": None, "wake_at": now}
    if not lease.trial_began_at:
        return lease.runs.update(**freed, losses=F("losses") + 1, suspect_group=None, trial_seconds=None)
    # Runs of one workflow are likely to be alike, so they stay together.
    run_ids = list(lease.runs.order_by("workflow_id", "pk").values_list("pk", flat=True))
    if len(run_ids) == 1:
        return lease.runs.update(**freed, losses=_DIED_ALONE, suspect_group=uuid4(), trial_seconds=None)
    # The half with the cause should die as soon as the whole did.
    seconds = 2 * max(0, (now - lease.trial_began_at).total_seconds()) + _TRIAL_MARGIN_SECONDS
    middle = len(run_ids) // 2
    return sum(
        lease.runs.filter(pk__in=half).update(
            **freed, losses=_HALVED, suspect_group=uuid4(), trial_seconds=seconds
        )
        for half in (run_ids[:middle], run_ids[middle:])
    )
