"""Signal receivers that prepare the processes of a cluster."""

import signal
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.db import Error
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django_q.brokers import get_broker
from django_q.signals import post_spawn, pre_execute

from executions.cluster import long_tasks
from executions.cluster.instance import Instance
from executions.engine.storage.waking import DRIVER_TASK
from nodepilot.core.outages import end_idle_transactions

current_task: dict[str, str] = {}


def connect() -> None:
    connection_created.connect(hold_no_lock_beyond_a_lease)
    post_spawn.connect(stop_gently_on_sigterm)
    pre_execute.connect(acknowledge_driver_on_entry)


def hold_no_lock_beyond_a_lease(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """Heartbeats, housekeeping and django-q2's scheduler lock rows that all clusters share."""
    if Instance.current():
        end_idle_transactions(connection, settings.NODEPILOT_LEASE_SECONDS)


def stop_gently_on_sigterm(**_: Any) -> None:
    """Service managers send SIGTERM to every process of a service, which would abort the running steps."""
    if instance := Instance.current():
        signal.signal(signal.SIGTERM, lambda *_: instance.stop_flag.set())


def acknowledge_driver_on_entry(task: dict[str, Any], **_: Any) -> None:
    """A long task outlives the broker's `retry` time, after which its message would be delivered again."""
    current_task["name"] = task["name"]
    is_long = task["func"] in (DRIVER_TASK, *(each.function for each in long_tasks.registered))
    if is_long and (message_id := task.pop("ack_id", None)):
        with suppress(Error):
            get_broker().acknowledge(message_id)
