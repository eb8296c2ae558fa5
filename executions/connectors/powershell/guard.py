"""The parent of a PowerShell host on Linux and macOS: `guard.py FD,FD PROGRAM ARGUMENT...`.

Its stdin is a lifeline to the worker. When that closes, on purpose or because the worker died, the guard
kills the host and all that it started. A byte on the lifeline ends the host alone. It is a process of
its own because a worker that was killed cannot clean up, and a host that hangs cannot either.
"""

import ctypes
import os
import select
import signal
import sys
import time
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_KILL_SECONDS = 3


def main(pipes: str, command: list[str]) -> None:
    if sys.platform == "linux":
        # Orphans become our children instead of init's, so neither setsid nor a double fork escapes.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)

    try:
        host = os.posix_spawn(
            command[0],
            command,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
    except OSError as error:
        sys.exit(str(error))
    for pipe in pipes.split(","):
        os.close(int(pipe))

    code = None
    while code is None:
        if 0 in select.select([0, signals], [], [])[0]:
            if os.read(0, 1):
                os.kill(host, signal.SIGKILL)
                os.waitpid(host, 0)
                return
            break
        if set(os.read(signals, 4096)) != {signal.SIGCHLD}:
            break
        code = _reap().get(host)

    _kill_descendants()
    if code is None or code < 0:
        # Tells the worker that the host did not exit by itself, and takes what is left of the group.
        os.killpg(0, signal.SIGKILL)
    sys.exit(code)


def _reap() -> dict[int, int]:
    """The exit codes of the children that have ended, by process id."""
    codes = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return codes


def _kill_descendants() -> None:
    # Repeated, because they may fork meanwhile. Bounded, because one run through sudo cannot be killed.
    deadline = time.monotonic() + _KILL_SECONDS
    while (descendants := psutil.Process().children(recursive=True)) and time.monotonic() < deadline:
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.005)
        _reap()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
