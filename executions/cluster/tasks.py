"""The django-q2 tasks. Other modules add to `beat` and `housekeeping` through chores.py."""

import socket
import time
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import Error, connection, transaction
from django.db.models.functions import Now
from django.utils import timezone
from django_q.conf import Conf
from django_q.models import OrmQ
from knox.models import AuthToken

from executions.cluster import chores
from executions.cluster.hooks import current_task
from executions.cluster.instance import Instance
from executions.cluster.long_tasks import stop_check
from executions.cluster.shortages import forget_past_waits
from executions.connectors.powershell.pool import close_pool
from executions.engine.driver import Driver
from executions.engine.storage import lifecycle
from executions.engine.storage.claiming import Work
from executions.engine.storage.deadlocks import break_deadlocks
from executions.engine.storage.lease import SECONDS_TO_RECONNECT, Identity
from executions.models import DriverLease, Signal
from executions.states import LIVE
from nodepilot.core.models import ClusterHeartbeat


def execute_runs(resident: bool = False, isolated: bool = False) -> str:
    """Claim runs and drive them. `isolated` takes those that are suspected of killing their drivers."""
    instance = Instance.current()
    should_stop = stop_check(instance)
    work = Work(Conf.CLUSTER_NAME, isolated)
    worker = str(instance or f"{Conf.CLUSTER_NAME} (on {socket.gethostname()})")
    identity = Identity(
        work, worker, current_task.get("name", ""), instance.id if instance else None, resident
    )
    if should_stop() or not _take_a_slot(identity):
        return "Not needed."
    # The driver's threads open their own connections.
    connection.close()
    driver = Driver(identity, capacity=settings.NODEPILOT_RUNS_PER_TASK, should_stop=should_stop)
    try:
        driver.drive()
    finally:
        close_pool()
    if not should_stop():
        Work(Conf.CLUSTER_NAME).wake_driver_if_any(timezone.now())
    return f"Drove {driver.runs_taken} run(s)."


@transaction.atomic
def _take_a_slot(identity: Identity) -> bool:
    """One worker always stays free for short tasks, and a cluster has one resident driver."""
    if identity.cluster_instance:
        list(ClusterHeartbeat.objects.filter(pk=identity.cluster_instance).select_for_update())
        others = DriverLease.objects.filter(cluster_instance=identity.cluster_instance)
        resident = list(others.values_list("is_resident", flat=True))
        kept_for_resident = (
            settings.NODEPILOT_RUNS_PER_TASK > 1 and identity.work.isolated and not any(resident)
        )
        if len(resident) + kept_for_resident >= settings.NODEPILOT_WORKERS - 1:
            return False
        if identity.is_resident and any(resident):
            return False
    identity.take_lease()
    return True


def beat() -> None:
    """Shows that a message can still get from the broker to one of this cluster's workers."""
    if (instance := Instance.current()) and not instance.stop_flag.is_set():
        # During an outage there is no heartbeat to give, and nobody expects one.
        with suppress(Error):
            write_heartbeat(instance)
            chores.on_heartbeat.run()


def write_heartbeat(instance: Instance) -> None:
    if not ClusterHeartbeat.objects.filter(pk=instance.id).update(seen_at=Now()):
        row = ClusterHeartbeat(instance.id, Conf.CLUSTER_NAME, socket.gethostname(), instance.main_pid, Now())
        ClusterHeartbeat.objects.bulk_create([row], ignore_conflicts=True)


def housekeeping() -> None:
    """Scheduled each minute. Also the backstop for what each cluster's keeper does every moment."""
    now = timezone.now()
    long_silent = DriverLease.objects.filter(expires_at__lt=Now() - timedelta(minutes=5))
    if long_silent.exists():
        time.sleep(SECONDS_TO_RECONNECT)
        with transaction.atomic():
            lifecycle.reap(long_silent)
    Work(Conf.CLUSTER_NAME).wake_driver_if_any(now)
    # Drivers look when a call queues, but lowering a limit can close a cycle too.
    break_deadlocks()
    forget_past_waits()
    Signal.objects.exclude(execution__status__in=LIVE).delete()
    ClusterHeartbeat.objects.filter(seen_at__lt=Now() - timedelta(hours=1)).delete()
    OrmQ.objects.filter(key__contains="@", lock__lt=now - timedelta(hours=1)).delete()
    Session.objects.filter(expire_date__lt=now).delete()
    AuthToken.objects.filter(expiry__lt=now).delete()
    chores.with_housekeeping.run()
