"""Keeps the web server and the django-q2 cluster alive, and stops them in good order.

It runs without the apps, so it knows no model.
"""

import logging
import os
import secrets
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import psutil
from django.conf import settings
from django.db import Error, connection

from executions.cluster import SECONDS_TO_EXIT_AFTER_GRACE
from nodepilot.server.process import on_signals

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.2
_LONGEST_RESTART_PAUSE_SECONDS = 30
# Spawned workers start from nothing, on a host that may be booting too.
_LOOKS_TO_START = 120
# No cluster reads this queue, and housekeeping clears old messages of queues with an @.
_PROBE_QUEUE = "@probe"
_PROBE_BYTES = 32_000


class Service:
    """A child process in a process group of its own. Closing its standard input asks it to stop."""

    def __init__(self, name: str, arguments: Sequence[str], seconds_to_stop: float = 10) -> None:
        self.name = name
        self._arguments = arguments
        self._seconds_to_stop = seconds_to_stop
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = self._start_at = self._pause = 0.0
        self._kill_at: float | None = None

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def reconcile(self, *, wanted: bool) -> None:
        now = time.monotonic()
        if self._process is None:
            if wanted and now >= self._start_at:
                self._start(self._arguments)
        elif self._process.poll() is not None or (self._kill_at is not None and now >= self._kill_at):
            code = self.kill()
            if wanted:
                was_short = now - self._started_at < _LONGEST_RESTART_PAUSE_SECONDS
                self._pause = min(2 * self._pause + 0.25, _LONGEST_RESTART_PAUSE_SECONDS) if was_short else 0
                self._start_at = now + self._pause
                logger.error("The %s ended with code %s, and is started again.", self.name, code)
        elif not wanted:
            self.ask_to_stop()

    def ask_to_stop(self) -> None:
        """Only the main process is asked. It knows the order in which the others must go."""
        if self._process and self._process.stdin and self._kill_at is None:
            self._process.stdin.close()
            self._kill_at = time.monotonic() + self._seconds_to_stop

    def kill(self) -> int | None:
        """The whole group, since orphans of a killed main process would go on working."""
        if self._process is None:
            return None
        self.ask_to_stop()
        process, self._process, self._kill_at = self._process, None, None
        with suppress(OSError, psutil.Error):
            if sys.platform == "win32":
                for child in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        return process.wait()

    def _start(self, arguments: Sequence[str]) -> None:
        self._started_at = time.monotonic()
        # Its own group also keeps a terminal's Ctrl-C from reaching it directly. -P keeps the
        # current folder off the import path, where a folder called "workflows" would hide ours.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", *arguments],
            stdin=subprocess.PIPE,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )


def _refuses_writes() -> bool:
    """Whether the database would not store a heartbeat. One that is full or read-only still answers queries.

    SQLite's write lock does not count: a frozen cluster may hold it, and only a restart frees that.
    """
    try:
        with connection.cursor() as cursor:
            if connection.vendor == "sqlite":
                cursor.execute("PRAGMA busy_timeout = 1000")
            # Committed, since SQLite keeps a small write that is rolled back off the disk.
            cursor.execute(
                'INSERT INTO django_q_ormq ("key", payload, "lock") VALUES (%s, %s, CURRENT_TIMESTAMP)',
                [_PROBE_QUEUE, secrets.token_hex(_PROBE_BYTES)],
            )
            cursor.execute('DELETE FROM django_q_ormq WHERE "key" = %s', [_PROBE_QUEUE])
    except Error as error:
        return not getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    finally:
        connection.close()
    return False


def _heartbeat(instance_id: uuid.UUID) -> datetime | None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT seen_at FROM core_clusterheartbeat WHERE id = %s", [instance_id.hex])
        return next((seen_at for (seen_at,) in cursor.fetchall()), None)


class Cluster(Service):
    """The django-q2 cluster, which is also restarted when it is alive but its heartbeat has stopped."""

    def __init__(self, name: str | None) -> None:
        self._grace = settings.NODEPILOT_STOP_GRACE_SECONDS + SECONDS_TO_EXIT_AFTER_GRACE + 5
        super().__init__(
            "cluster", ["nodepilot", "qcluster", *(["--name", name] if name else [])], self._grace
        )
        self._most_silent_looks = max(settings.NODEPILOT_LEASE_SECONDS * 1.5, 8)
        self._instance_id = uuid.uuid4()
        self._last_beat: datetime | None = None
        self._has_worker_beaten = False
        self._silent_looks = 0
        self._next_look = 0.0

    def reconcile(self, *, wanted: bool) -> None:
        super().reconcile(wanted=wanted)
        if wanted and self._process and self._kill_at is None and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + 1
            if self._has_fallen_silent():
                logger.error("The cluster has given no heartbeat for %d seconds.", self._silent_looks)
                # A frozen process must thaw to hand its runs over.
                with suppress(OSError, AttributeError):
                    os.killpg(self._process.pid, signal.SIGCONT)
                self.ask_to_stop()

    def _has_fallen_silent(self) -> bool:
        """Counts looks instead of time, so that an outage or a suspended host is not held against it."""
        try:
            beat = _heartbeat(self._instance_id)
        except Error:
            connection.close()
            self._silent_looks = 0
            return False
        self._silent_looks = self._silent_looks + 1 if beat == self._last_beat else 0
        # The first heartbeat is the main process's own, from before any worker has started.
        self._has_worker_beaten |= self._last_beat not in (None, beat)
        self._last_beat = beat
        allowance = 0 if self._has_worker_beaten else _LOOKS_TO_START
        if self._silent_looks <= self._most_silent_looks + allowance:
            return False
        if _refuses_writes():
            # A restart would lose the results that wait to be stored.
            logger.warning("The database takes no writes. Is its disk full?")
            self._silent_looks = 0
            return False
        return True

    def _start(self, arguments: Sequence[str]) -> None:
        self._instance_id, self._last_beat, self._silent_looks = uuid.uuid4(), None, 0
        self._has_worker_beaten = False
        super()._start([*arguments, "--supervised", self._instance_id.hex])


class Supervisor:
    def __init__(self, services: Sequence[Service]) -> None:
        self._services = services
        self._stop_requests = 0
        on_signals(self._request_stop)

    @property
    def is_stopping(self) -> bool:
        return self._stop_requests > 0

    def reconcile(self) -> None:
        for service in self._services:
            service.reconcile(wanted=not self.is_stopping)
        time.sleep(_TICK_SECONDS)

    def run(self) -> None:
        """Until a signal asks for a stop. A second one does not wait for running steps."""
        try:
            while not self.is_stopping:
                self.reconcile()
            grace = settings.NODEPILOT_STOP_GRACE_SECONDS
            logger.info(
                "Stopping. Running steps have %d seconds to finish; a second Ctrl-C ends them now.", grace
            )
            while self._stop_requests < 2 and any(service.is_running for service in self._services):
                self.reconcile()
        finally:
            for service in self._services:
                service.kill()

    def _request_stop(self) -> None:
        self._stop_requests += 1
