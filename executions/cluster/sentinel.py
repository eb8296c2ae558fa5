"""django-q2's sentinel, which starts a cluster's workers and replaces those that die.

Linux forks them. Windows cannot, and on macOS the system's proxy settings, resolver and keychain may abort
a forked process. There they are spawned, which django-q2 by itself would do only on Windows.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

from django.conf import settings
from django_q.cluster import Sentinel
from django_q.conf import Conf
from django_q.worker import worker

from executions.cluster import long_tasks, spawning
from executions.cluster.instance import Instance

_MONITOR_AND_PUSHER = 2


def start_method(platform: str) -> str:
    return "spawn" if platform in ("win32", "darwin") else "fork"


def sentinel_process() -> BaseProcess:
    """For a cluster's main process to start."""
    # django-q2 makes its queues and locks for the default method.
    multiprocessing.set_start_method(start_method(settings.NODEPILOT_PLATFORM), force=True)
    if _is_forking():
        return multiprocessing.Process(target=guard, name="sentinel")
    return multiprocessing.Process(target=spawning.enter, args=(f"{__name__}:guard",), name="sentinel")


def count_of_children() -> int:
    return _count_of_workers() + (_MONITOR_AND_PUSHER if _is_forking() else 0)


def guard() -> None:
    instance = Instance.current()
    assert instance is not None
    Conf.WORKERS = _count_of_workers()
    (Sentinel if _is_forking() else _SpawningSentinel)(instance.stop_flag, threading.Event(), instance.id)


def _is_forking() -> bool:
    return multiprocessing.get_start_method() == "fork"


def _count_of_workers() -> int:
    return settings.NODEPILOT_WORKERS + len(long_tasks.registered)


class _Helper(threading.Thread):
    """Has what the sentinel reads of a process."""

    @property
    def pid(self) -> int:
        return os.getpid()


class _SpawningSentinel(Sentinel):  # type: ignore[misc]
    """A spawned process costs a whole start and shares no memory, so the monitor and the pusher are threads.

    A sentinel that forks must have no threads.
    """

    def spawn_process(self, target: Callable[..., None], *arguments: Any) -> BaseProcess | _Helper:
        started: Any
        if target is worker:
            started = multiprocessing.Process(
                target=spawning.enter, args=("django_q.worker:worker", *arguments)
            )
            started.timer = arguments[2]
            self.pool.append(started)
        else:
            started = _Helper(target=target, args=arguments, daemon=True)
        started.start()
        return started  # type: ignore[no-any-return]

    def stop(self) -> None:
        close = self.result_queue.close

        def close_once_read() -> None:
            # As a thread, the monitor reads through the very handle that this closes.
            self.monitor.join()
            close()

        self.result_queue.close = close_once_read
        super().stop()
