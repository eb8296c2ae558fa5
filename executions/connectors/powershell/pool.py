"""This process's warm PowerShell hosts. A host that has run a script serves only that script's workflow."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from weakref import WeakSet

from executions.connectors.powershell.errors import HostFailed
from executions.connectors.powershell.host import MEBIBYTE, Host
from executions.connectors.sharing import Owner, Shares, Waiting, silently
from executions.connectors.stopping import StopToken


class HostPool:
    def __init__(
        self,
        size: int,
        idle_seconds: float = 180,
        spare_seconds: float = 900,
        most_scripts: int = 1000,
        most_bytes: int = 500 * MEBIBYTE,
    ) -> None:
        """Beside `size` hosts, an unused one is kept ready until `spare_seconds` after the last script."""
        self._size = size
        self._idle_seconds = idle_seconds
        self._spare_seconds = spare_seconds
        self._most_scripts = most_scripts
        self._most_bytes = most_bytes
        self._shares = Shares(size)
        self._changed = threading.Condition()
        self._leases = 0
        self._idle: dict[Host, float] = {}
        """With the time at which each is closed. The spares are among them, and the last used comes last."""
        self._hosts: WeakSet[Host] = WeakSet()
        self._sweeping = self._closed = False

    @contextmanager
    def lease(
        self,
        executable: str,
        stop: StopToken,
        owner: Owner = None,
        *,
        isolated: bool = False,
        waiting: Waiting = silently,
        starting: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> Iterator[Host]:
        """A host that is ready for one script.

        `waiting` wraps the wait if the owner may have no more hosts, and `starting` that for a new one.
        An isolated host has run nothing before, and is killed afterwards with all that it started.
        """
        with self._shares.place(owner, stop, waiting), self._counted():
            while True:
                host = self._take_host(executable, owner, isolated)
                was_started = host.has_started
                try:
                    with nullcontext() if was_started else starting():
                        host.await_ready(stop)
                    break
                except BaseException as error:
                    host.kill()
                    # A host that died while it was idle is simply replaced.
                    if not (isinstance(error, HostFailed) and was_started):
                        raise
            host.owner, began = owner, time.monotonic()
            try:
                self._keep_a_spare(executable)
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

    @contextmanager
    def _counted(self) -> Iterator[None]:
        with self._changed:
            self._leases += 1
        try:
            yield
        finally:
            with self._changed:
                self._leases -= 1

    def _take_host(self, executable: str, owner: Owner, isolated: bool) -> Host:
        with self._changed:
            if self._closed:
                raise HostFailed("The worker is shutting down.")
            used = [host for host in self._idle if host.scripts_run]
            # The one used last, so that hosts which are not needed grow old and close.
            own = (host for host in reversed(used) if host.executable == executable and host.serves(owner))
            host = (None if isolated else next(own, None)) or self._spare(executable)
            if used and host not in used and self._leases + len(used) > self._size:
                self._retire(used[0])
            if host:
                del self._idle[host]
                return host
        return self._start(executable)

    def _start(self, executable: str) -> Host:
        host = Host(executable)
        with self._changed:
            self._hosts.add(host)
            if self._closed:
                host.abort()
        return host

    def _spare(self, executable: str) -> Host | None:
        return next(
            (each for each in self._idle if each.executable == executable and not each.scripts_run), None
        )

    def _keep_a_spare(self, executable: str) -> None:
        # If none can be started, the step that needs one says why.
        with self._changed, suppress(HostFailed):
            if not self._closed:
                spare = self._spare(executable) or self._start(executable)
                self._keep(spare, self._spare_seconds)

    def _put_back(self, host: Host, seconds_used: float) -> None:
        reusable = host.clean and host.scripts_run < self._most_scripts
        # Measuring takes a while, and a script that was over in a moment cannot have added much.
        if reusable and (seconds_used > 0.2 or host.scripts_run % 50 == 0):
            reusable = host.memory() <= self._most_bytes
        with self._changed:
            if reusable and not self._closed:
                self._keep(host, self._idle_seconds)
                return
        host.retire()
        # What its script held open must be free before the next step or attempt begins.
        host.join()

    def _keep(self, host: Host, seconds: float) -> None:
        self._idle[host] = time.monotonic() + seconds
        if not self._sweeping:
            self._sweeping = True
            threading.Thread(target=self._sweep, name="powershell-pool", daemon=True).start()

    def _retire(self, host: Host) -> None:
        del self._idle[host]
        host.retire()

    def _sweep(self) -> None:
        with self._changed:
            while self._idle:
                host = min(self._idle, key=self._idle.__getitem__)
                if (left := self._idle[host] - time.monotonic()) <= 0:
                    self._retire(host)
                else:
                    # No host that is added meanwhile is due sooner.
                    self._changed.wait(min(left, self._idle_seconds, self._spare_seconds))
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
