"""A host and everything that it starts, on Linux and macOS. guard.py does the killing."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_GUARD = str(Path(__file__).with_name("guard.py"))


class ProcessTree:
    def __init__(self, command: Sequence[str], pipes: Sequence[int], environment: Mapping[str, str]) -> None:
        """Start `command` with the pipes, whose numbers become its last arguments."""
        numbers = [str(pipe) for pipe in pipes]
        self._lock = threading.Lock()
        self.process = subprocess.Popen(
            [sys.executable, "-P", _GUARD, ",".join(numbers), *command, *numbers],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            pass_fds=pipes,
            env=environment,
            start_new_session=True,  # Ctrl-C is for the worker, which lets running steps finish.
        )
        assert self.process.stdin
        self._lifeline = self.process.stdin

    def members(self) -> list[psutil.Process]:
        try:
            return psutil.Process(self.process.pid).children(recursive=True)
        except psutil.Error:
            return []

    def size(self) -> int:
        """How many processes it has. This runs after every step, so Linux is spared the scan of them all."""
        guard = self.process.pid
        if not os.path.exists(f"/proc/{guard}/task/{guard}/children"):
            return len(self.members())
        found = _children(guard)
        for pid in found:
            found += _children(pid)
        # The guard inherits the children of a process that has ended meanwhile.
        return len({*found, *_children(guard)})

    def wait(self) -> int | None:
        """The host's exit code, or None if it was killed."""
        code = self.process.wait()
        if code < 0:
            # In case it was the guard that somebody killed.
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.kill()
        return code if code >= 0 else None

    def kill(self) -> None:
        """End every process. Returns at once."""
        with self._lock:
            self._lifeline.close()

    def release(self) -> None:
        """End the host, and leave running what its scripts started. Returns at once."""
        with self._lock, suppress(OSError, ValueError), self._lifeline:
            self._lifeline.write(b"r")

    def disown(self) -> None:
        """In a forked child, whose copy of the lifeline would keep the host alive."""
        self._lifeline.close()


def _children(pid: int) -> list[int]:
    """PowerShell's thread ends with its script, just as we look. The main thread inherits its children."""
    children: list[int] = []
    with suppress(OSError):
        # Twice, since a listing can skip a thread when another one ends.
        threads = {*os.listdir(f"/proc/{pid}/task"), *os.listdir(f"/proc/{pid}/task")}
        for thread in (*threads - {str(pid)}, pid):
            with suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb", buffering=0) as listing:
                children += map(int, listing.read().split())
    return children
