"""This process's warm PowerShell hosts."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from weakref import WeakSet

from executions.connectors.powershell.errors import HostFailed
from executions.connectors.powershell.host import MEBIBYTE, Host
from executions.connectors.stopping import StopToken

Waiting = Callable[[], AbstractContextManager[object]]


class HostPool:
    def __init__(
        self, size: int, idle_seconds: float = 180, most_scripts: int = 1000, most_bytes: int = 500 * MEBIBYTE
    ) -> None:
        self._size = size
        self._idle_seconds = idle_seconds
        self._most_scripts = most_scripts
        self._most_bytes = most_bytes
        self._changed = threading.Condition()
        self._leases = 0
        self._queue: deque[object] = deque()
        self._idle: list[tuple[Host, float]] = []
        """With the time each came back, oldest first."""
        self._hosts: WeakSet[Host] = WeakSet()
        self._sweeping = self._closed = False

    @contextmanager
    def lease(
        self,
        executable: str,
        stop: StopToken,
        *,
        isolated: bool = False,
        waiting: Waiting = nullcontext,
        starting: Waiting = nullcontext,
    ) -> Iterator[Host]:
        """A host that is ready for one script.

        `waiting` wraps the wait if all hosts are busy, and `starting` that for a new one.
        An isolated host has run nothing before, and is killed afterwards with all that it started.
        """
        with ExitStack() as cleanup:
            self._await_turn(stop, waiting, cleanup)
            while True:
                host = self._take_host(executable, isolated)
                try:
                    with nullcontext() if host.scripts_run else starting():
                        host.await_ready(stop)
                    break
                except BaseException as error:
                    host.kill()
                    # A used host that died between steps is simply replaced.
                    if not (isinstance(error, HostFailed) and host.scripts_run):
                        raise
            began = time.monotonic()
            try:
                yield host
            finally:
                if isolated:
                    host.kill()
                else:
                    self._put_back(host, time.monotonic() - began)

    def close(self) -> None:
        """End every host. Scripts that still run are killed."""
        with self._changed:
            self._closed = True
            self._idle.clear()
            hosts = list(self._hosts)
            self._changed.notify_all()
        for host in hosts:
            host.abort()
        for host in hosts:
            host.join()

    def disown(self) -> None:
        """In a forked child, where another thread may have held the lock."""
        for host in list(self._hosts):
            host.disown()

    def _await_turn(self, stop: StopToken, waiting: Waiting, cleanup: ExitStack) -> None:
        """First come, first served. The turn lasts until `cleanup` ends."""
        ticket = object()

        def claim() -> bool:
            if self._queue[0] is not ticket or self._leases >= self._size:
                return False
            self._leases += 1
            cleanup.callback(self._end_turn)
            self._queue.popleft()
            self._changed.notify_all()
            return True

        with self._changed:
            self._queue.append(ticket)
            if claim():
                return
        try:
            with waiting(), stop.calling(self._wake), self._changed:
                self._changed.wait_for(lambda: stop.requested or claim())
        finally:
            with self._changed:
                if ticket in self._queue:
                    self._queue.remove(ticket)
                    self._changed.notify_all()
        stop.check()

    def _end_turn(self) -> None:
        with self._changed:
            self._leases -= 1
            self._changed.notify_all()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _take_host(self, executable: str, isolated: bool) -> Host:
        with self._changed:
            if self._closed:
                raise HostFailed("The worker is shutting down.")
            # The one used last, so that hosts which are not needed grow old and close.
            for position in reversed(range(0 if isolated else len(self._idle))):
                if self._idle[position][0].executable == executable:
                    return self._idle.pop(position)[0]
            if self._idle and self._leases + len(self._idle) > self._size:
                self._idle.pop(0)[0].retire()
        host = Host(executable)
        with self._changed:
            self._hosts.add(host)
            if self._closed:
                host.abort()
        return host

    def _put_back(self, host: Host, seconds_used: float) -> None:
        reusable = host.clean and host.scripts_run < self._most_scripts
        # Measuring takes a while, and a script that was over in a moment cannot have added much.
        if reusable and (seconds_used > 0.2 or host.scripts_run % 50 == 0):
            reusable = host.memory() <= self._most_bytes
        with self._changed:
            if self._closed or not reusable:
                host.retire()
                return
            self._idle.append((host, time.monotonic()))
            if not self._sweeping:
                self._sweeping = True
                threading.Thread(target=self._sweep, name="powershell-pool", daemon=True).start()

    def _sweep(self) -> None:
        with self._changed:
            while self._idle or (self._leases and not self._closed):
                oldest = self._idle[0][1] if self._idle else time.monotonic()
                left = oldest + self._idle_seconds - time.monotonic()
                if self._idle and left <= 0:
                    self._idle.pop(0)[0].retire()
                else:
                    self._changed.wait(left)
            self._sweeping = False


_pool: HostPool | None = None
_pool_lock = threading.Lock()


def shared_pool(size: int) -> HostPool:
    """The pool of this process. `size` counts when it is made: at first use, and after `close_pool`."""
    global _pool
    with _pool_lock:
        _pool = _pool or HostPool(size)
        return _pool


def close_pool() -> None:
    """End this process's hosts, if it has any."""
    global _pool
    with _pool_lock:
        pool, _pool = _pool, None
    if pool:
        pool.close()


def _forget_pool() -> None:
    global _pool, _pool_lock
    if _pool:
        _pool.disown()
    _pool, _pool_lock = None, threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_pool)
