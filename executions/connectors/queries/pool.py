"""Warm processes for CPU-heavy pure functions. A thread can be neither stopped nor kept off the GIL."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, TypeVar, cast

from executions.connectors.queries.errors import QueryError
from executions.connectors.sharing import Owner, Shares, Waiting, silently
from executions.connectors.stopping import StopToken

T = TypeVar("T")

# A shorter wait for a free process is not worth showing on the step.
_QUIET_WAIT_SECONDS = 0.1
_KEPT_PROCESSES = 4


class _Worker:
    def __init__(self) -> None:
        # The variables hold the database password and the encryption keys.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NODEPILOT_")}
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "executions.connectors.queries.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
                # Ctrl-C is for the driver, which lets running steps finish.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise QueryError(f"No process could be started for the query: {error.strerror}.") from None
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._killed = False

    @property
    def is_usable(self) -> bool:
        return not self._killed and self._process.poll() is None

    def call(self, function: Callable[[], T], seconds: float, stop: StopToken) -> T:
        request = pickle.dumps(function)
        timer = _start_timer(seconds, self._kill)
        try:
            with stop.calling(self._kill):
                pickle.dump(request, self._requests)
                self._requests.flush()
                reply: T | QueryError = pickle.load(self._replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            timed_out = self._killed
            self.close()
            stop.check()
            if timed_out:
                raise QueryError(f"The query ran past its time limit of {seconds:g} seconds.") from None
            code = self._process.returncode
            raise QueryError(f"The query's process ended unexpectedly, with exit code {code}.") from None
        finally:
            # Joined, so that it cannot kill the process during the next call.
            timer.cancel()
            timer.join()
        if isinstance(reply, QueryError):
            raise reply
        return reply

    def close(self) -> None:
        self._kill()
        self._process.wait()
        self._replies.close()
        with suppress(OSError):  # It flushes what the process never read.
            self._requests.close()

    def _kill(self) -> None:
        self._killed = True
        with suppress(OSError):
            self._process.kill()


class Pool:
    """Processes start on demand, and end after `idle_seconds` without work or with this process."""

    def __init__(self, size: int, kept: int = 0, idle_seconds: float = 60) -> None:
        """`kept` more processes serve only owners that have none."""
        self._shares = Shares(size + kept, kept)
        self._idle_seconds = idle_seconds
        self._idle: dict[_Worker, threading.Timer] = {}
        self._lock = threading.Lock()

    def run(
        self,
        function: Callable[[], T],
        seconds: float,
        stop: StopToken,
        owner: Owner = None,
        waiting: Waiting = silently,
    ) -> T:
        """Call a picklable function, such as a `partial` of a module's function, in another process.

        Raises QueryError if it fails or takes more than `seconds`, and Stopped if it is stopped.
        """
        with self._shares.place(owner, stop, waiting, _QUIET_WAIT_SECONDS):
            worker = self._warm_worker() or _Worker()
            try:
                return worker.call(function, seconds, stop)
            finally:
                self._put_back(worker)

    def close(self) -> None:
        """End the idle processes. The pool can still be used."""
        while worker := self._warm_worker():
            worker.close()

    def _warm_worker(self) -> _Worker | None:
        """The one used last, so that the others can time out."""
        while True:
            with self._lock:
                if not self._idle:
                    return None
                worker, timer = self._idle.popitem()
            timer.cancel()
            if worker.is_usable:
                return worker
            worker.close()

    def _put_back(self, worker: _Worker) -> None:
        if not worker.is_usable:
            worker.close()
            return
        with self._lock:
            self._idle[worker] = _start_timer(self._idle_seconds, lambda: self._retire(worker))

    def _retire(self, worker: _Worker) -> None:
        with self._lock:
            was_idle = self._idle.pop(worker, None)
        if was_idle:
            worker.close()


def _start_timer(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer


pool = Pool(size=min(max(os.cpu_count() or 1, 2), 4), kept=_KEPT_PROCESSES)
atexit.register(pool.close)
