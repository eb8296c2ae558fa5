"""Runs a django-q2 cluster: its sentinel in a child process, and the keeper in this one."""

import gc
import logging
import time
from contextlib import suppress

import psutil
from django.conf import settings
from django.db import Error, connections

from executions.cluster import SECONDS_TO_EXIT_AFTER_GRACE
from executions.cluster.instance import Instance, is_alive
from executions.cluster.keeper import TICK_SECONDS, Keeper
from executions.cluster.sentinel import count_of_children, sentinel_process

logger = logging.getLogger(__name__)

_SECONDS_FOR_IDLE_WORKERS = 3


class ClusterProcess:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._keeper = Keeper(instance)
        self._sentinel = sentinel_process()
        self._family: set[psutil.Process] = set()

    def start(self) -> None:
        # The first tasks wait for the workers, and forks share what the first queries load.
        self._keeper.tick()
        connections.close_all()
        gc.freeze()
        self._sentinel.start()
        logger.info("Cluster %s has started.", self._instance)

    def keep(self) -> bool:
        """Until the stop flag is set (true) or the sentinel dies (false)."""
        flag = self._instance.stop_flag
        try:
            while self._sentinel.is_alive() and not flag.is_set():
                self._note_family()
                self._keeper.tick()
                time.sleep(TICK_SECONDS)
            return flag.is_set()
        finally:
            flag.set()
            self._stop()

    def _stop(self) -> None:
        give_up_at = time.monotonic() + settings.NODEPILOT_STOP_GRACE_SECONDS + SECONDS_TO_EXIT_AFTER_GRACE
        while time.monotonic() < give_up_at and (self._keeper.has_long_tasks() or self._has_live_drivers()):
            time.sleep(0.1)
        # django-q2 waits for ever if one of its workers was killed while it read the task queue.
        self._sentinel.join(_SECONDS_FOR_IDLE_WORKERS)
        self._note_family()
        self._sentinel.kill()
        for process in self._family:
            with suppress(psutil.Error):
                process.kill()
        with suppress(Error):
            self._keeper.sign_off()
        self._instance.stop_flag.path.unlink(missing_ok=True)
        logger.info("Cluster %s has stopped.", self._instance)

    def _has_live_drivers(self) -> bool:
        try:
            return any(map(is_alive, self._keeper.driver_pids()))
        except Error:
            connections.close_all()
            return bool(self._sentinel.is_alive())

    def _note_family(self) -> None:
        """Remembered, because a killed sentinel can no longer be asked for its children."""
        self._family = {process for process in self._family if process.is_running()}
        # Asking for children reads every process of the host.
        if len(self._family) < count_of_children():
            with suppress(psutil.Error):
                self._family |= set(psutil.Process(self._sentinel.pid).children())
