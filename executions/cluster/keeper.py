"""What a cluster's main process does twice a second: replace lost long tasks, and ask for a heartbeat."""

import logging
import time
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone
from django_q.conf import Conf
from django_q.models import OrmQ, Schedule
from django_q.tasks import async_task

from executions.cluster import long_tasks, tasks
from executions.cluster.instance import Instance, is_alive
from executions.engine.storage import lifecycle
from executions.engine.storage.claiming import Work
from executions.engine.storage.lease import SECONDS_TO_RECONNECT
from executions.engine.storage.waking import enqueue_driver
from executions.models import DriverLease
from nodepilot.core.bulk import noting_the_wait
from nodepilot.core.models import ClusterHeartbeat
from nodepilot.core.quick_sql import compiled

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
_BEAT_SECONDS = 2


class _Lease(NamedTuple):
    pk: UUID
    cluster_instance: UUID | None
    pid: int
    is_resident: bool
    has_room: bool
    has_expired: bool


@compiled
def _all_leases() -> QuerySet[DriverLease, Any]:
    return DriverLease.objects.annotate(has_expired=Q(expires_at__lt=Now())).values_list(*_Lease._fields)


@compiled
def _backlog(queue: str, now: datetime) -> QuerySet[Any, Any]:
    """Has a row if more than two messages wait."""
    return OrmQ.objects.filter(key=queue, lock__lte=now).values_list("pk")[2:3]  # type: ignore[no-any-return]


class Keeper:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._leases = DriverLease.objects.filter(cluster_instance=instance.id)
        self._is_registered = self._is_in_outage = self._expects_suspects = False
        self._last_tick = self._next_beat = 0.0
        self._reap_from = 0.0

    def tick(self) -> None:
        now = time.monotonic()
        if self._is_in_outage or now - self._last_tick > SECONDS_TO_RECONNECT:
            # Whatever kept this process from the database may have kept healthy drivers from it too.
            self._reap_from = now + SECONDS_TO_RECONNECT
        try:
            if self._is_in_outage:
                # It is over only when a write succeeds: a full disk still answers every query.
                self._send_heartbeat_task()
            self._register()
            is_beat = now >= self._next_beat
            self._wake_drivers(self._reap(now), is_beat)
            if is_beat:
                self._next_beat = now + _BEAT_SECONDS
                self._revive_long_tasks()
                if not self._has_backlog():
                    self._send_heartbeat_task()
        except Error as error:
            if not self._is_in_outage:
                logger.warning("The database is unavailable; the cluster waits for it: %s", error)
            self._is_in_outage = True
            connection.close()
        else:
            self._is_in_outage, self._last_tick = False, now

    def driver_pids(self) -> list[int]:
        return list(self._leases.values_list("pid", flat=True))

    def has_long_tasks(self) -> bool:
        return any(task.is_running(self._instance) for task in long_tasks.registered)

    def sign_off(self) -> None:
        """Call when the cluster's other processes are gone."""
        for task in long_tasks.registered:
            task.forget(self._instance)
        with transaction.atomic():
            lifecycle.reap(self._leases)
            ClusterHeartbeat.objects.filter(pk=self._instance.id).delete()
            OrmQ.objects.filter(key__endswith=f"@{self._instance.id.hex}").delete()

    def _register(self) -> None:
        if self._is_registered:
            return
        tasks.write_heartbeat(self._instance)
        schedule = {"func": f"{tasks.__name__}.housekeeping", "cluster": Conf.CLUSTER_NAME}
        if not Schedule.objects.filter(**schedule).exists():
            Schedule.objects.create(
                name="Housekeeping", schedule_type=Schedule.MINUTES, minutes=1, **schedule
            )
        self._is_registered = True

    def _reap(self, now: float) -> list[_Lease]:
        """Returns this cluster's live drivers. While all are well, it costs one query."""
        leases = [_Lease(*row) for row in _all_leases()]
        own = [lease for lease in leases if lease.cluster_instance == self._instance.id]
        lost = [lease.pk for lease in own if not is_alive(lease.pid)]
        may_reap_silent = now >= self._reap_from
        if not lost and not (may_reap_silent and any(each.has_expired for each in leases)):
            return own
        gone = DriverLease.objects.filter(pk__in=lost)
        with noting_the_wait() as has_waited:
            if has_waited:
                self._reap_from, may_reap_silent = time.monotonic() + SECONDS_TO_RECONNECT, False
            freed = lifecycle.reap(gone | lifecycle.expired_leases() if may_reap_silent else gone)
        if lost or may_reap_silent:
            logger.warning("A driver died or fell silent; %d run(s) move to another one.", freed)
        return [
            lease for row in _all_leases() if (lease := _Lease(*row)).cluster_instance == self._instance.id
        ]

    def _wake_drivers(self, drivers: list[_Lease], is_beat: bool) -> None:
        queue, now = self._instance.own_queue, timezone.now()
        resident = next((driver for driver in drivers if driver.is_resident), None)
        self._expects_suspects |= not resident or len(drivers) > 1
        if settings.NODEPILOT_RUNS_PER_TASK > 1 and not resident:
            if not self._has_backlog():
                enqueue_driver(queue, resident=True)
            return
        if len(drivers) >= settings.NODEPILOT_WORKERS - 1:
            return
        # A resident driver with room finds ordinary work itself, and suspect runs are rare.
        is_calm = bool(resident and resident.has_room)
        if is_beat or self._expects_suspects or not is_calm:
            self._expects_suspects = Work(Conf.CLUSTER_NAME, isolated=True).exists(now)
        if self._expects_suspects and not self._has_backlog():
            enqueue_driver(queue, isolated=True)
        if not is_calm:
            Work(Conf.CLUSTER_NAME).wake_driver_if_any(now)

    def _revive_long_tasks(self) -> None:
        for task in long_tasks.registered:
            if not task.is_running(self._instance) and not self._has_backlog():
                async_task(task.function, cluster=self._instance.own_queue, timeout=-1)

    def _send_heartbeat_task(self) -> None:
        async_task(f"{tasks.__name__}.beat", cluster=self._instance.own_queue, save=False)

    def _has_backlog(self) -> bool:
        return bool(_backlog(self._instance.own_queue, timezone.now()))
