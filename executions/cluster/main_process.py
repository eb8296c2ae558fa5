"""Runs a django-q2 cluster: its sentinel in a child process, and the keeper in this one."""

import logging
import threading
import time
from contextlib import suppress

import psutil
from django.conf import settings
from django.db import Error, connections
from django_q.cluster import Sentinel, get_mp_context

from executions.cluster.instance import Instance, is_alive
from executions.cluster.keeper import TICK_SECONDS, Keeper

logger = logging.getLogger(__name__)

SECONDS_TO_EXIT_AFTER_GRACE = 15
_SECONDS_FOR_IDLE_WORKERS = 3


def run_cluster(instance: Instance, stop_requested: threading.Event) -> bool:
    """False if the cluster broke down, instead of being asked to stop."""
    connections.close_all()
    sentinel = get_mp_context().Process(target=_guard, args=(instance,), name="sentinel")
    sentinel.start()
    keeper = Keeper(instance)
    family: set[psutil.Process] = set()
    logger.info("Cluster %s has started.", instance)
    try:
        while sentinel.is_alive() and not (stop_requested.is_set() or instance.stop_flag.is_set()):
            keeper.tick()
            family = {process for process in family if process.is_running()} | _children_of(sentinel.pid)
            time.sleep(TICK_SECONDS)
        was_asked = stop_requested.is_set() or instance.stop_flag.is_set()
        if not was_asked:
            logger.error("The cluster's sentinel has died, so the cluster stops.")
    finally:
        instance.stop_flag.set()
        give_up_at = time.monotonic() + settings.NODEPILOT_STOP_GRACE_SECONDS + SECONDS_TO_EXIT_AFTER_GRACE
        with suppress(Error):
            while time.monotonic() < give_up_at and any(map(is_alive, keeper.driver_pids())):
                time.sleep(0.1)
        # django-q2 waits for ever if one of its workers was killed while it read the task queue.
        sentinel.join(_SECONDS_FOR_IDLE_WORKERS)
        family |= _children_of(sentinel.pid)
        sentinel.kill()
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        with suppress(Error):
            keeper.sign_off()
        instance.stop_flag.path.unlink(missing_ok=True)
    logger.info("Cluster %s has stopped.", instance)
    return was_asked


def _guard(instance: Instance) -> None:
    Sentinel(instance.stop_flag, threading.Event(), instance.id)


def _children_of(pid: int) -> set[psutil.Process]:
    with suppress(psutil.Error):
        return set(psutil.Process(pid).children())
    return set()
