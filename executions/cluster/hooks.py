"""Receivers for django-q2's signals. They run in its worker processes."""

import signal
from contextlib import suppress
from typing import Any

from django.db import Error
from django.dispatch import receiver
from django_q.brokers import get_broker
from django_q.signals import post_spawn, pre_execute

from executions.cluster import long_tasks
from executions.cluster.instance import Instance
from executions.waking import DRIVER_TASK

current_task: dict[str, str] = {}


@receiver(post_spawn)
def stop_gently_on_sigterm(**_: Any) -> None:
    """Service managers send SIGTERM to every process of a service, which would abort the running steps."""
    if instance := Instance.current():
        signal.signal(signal.SIGTERM, lambda *_: instance.stop_flag.set())


@receiver(pre_execute)
def acknowledge_driver_on_entry(task: dict[str, Any], **_: Any) -> None:
    """A long task outlives the broker's `retry` time, after which its message would be delivered again."""
    current_task["name"] = task["name"]
    is_long = task["func"] in (DRIVER_TASK, *(each.function for each in long_tasks.registered))
    if is_long and (message_id := task.pop("ack_id", None)):
        with suppress(Error):
            get_broker().acknowledge(message_id)
