"""Messages that start drivers. They carry no data, so a lost or doubled one is harmless."""

import time
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from django_q.models import OrmQ
from django_q.tasks import async_task

from executions.engine.storage import doorbell
from executions.models import DriverLease
from nodepilot.core.quick_sql import compiled

DRIVER_TASK = "executions.cluster.tasks.execute_runs"

# A burst of starts asks once. Should the driver fill up meanwhile, its keeper wakes another.
_TRUSTED_SECONDS = 0.05
_has_room_until: dict[str, float] = {}


def enqueue_driver(queue: str, **options: bool) -> None:
    async_task(DRIVER_TASK, cluster=queue, timeout=-1, **options)


@compiled
def _drivers_with_room(cluster: str) -> QuerySet[DriverLease, Any]:
    with_room = DriverLease.objects.filter(cluster=cluster, has_room=True, expires_at__gt=Now())
    return with_room.values_list("is_resident")


def wake_on_commit(cluster: str) -> None:
    """For a transaction that stores work. If the wake-up fails, the cluster finds the work a moment later."""
    doorbell.ring()
    transaction.on_commit(lambda: wake_driver(cluster), robust=True)


def wake_driver(cluster: str) -> None:
    """Ask for a driver, unless a live one has room or a message is waiting already."""
    if time.monotonic() < _has_room_until.get(cluster, 0):
        return
    are_resident = [is_resident for (is_resident,) in _drivers_with_room(cluster)]
    if any(are_resident):
        _has_room_until[cluster] = time.monotonic() + _TRUSTED_SECONDS
    # A locked message does not count: the cluster that took it may have died.
    if not are_resident and not OrmQ.objects.filter(key=cluster, lock__lte=timezone.now()).exists():
        enqueue_driver(cluster)
