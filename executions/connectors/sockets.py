"""What WinRM's sockets and those of other outbound calls have in common."""

import os
import selectors
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

GLANCE_SECONDS = 0.1
"""How long a wait may go without looking whether it should end."""


def connect(
    family: socket.AddressFamily, target: Any, seconds: float, check: Callable[[], None]
) -> socket.socket:
    """A TCP socket, which the caller must give a timeout. `check` ends the wait by raising."""
    give_up_at = time.monotonic() + seconds
    attempt = socket.socket(family)
    try:
        attempt.setblocking(False)
        with suppress(BlockingIOError):
            attempt.connect(target)
        while not is_ready(attempt.fileno(), selectors.EVENT_WRITE, GLANCE_SECONDS):
            check()
            if time.monotonic() > give_up_at:
                raise TimeoutError("no answer in time")
        if code := attempt.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(code, os.strerror(code))
        attempt.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except BaseException:
        attempt.close()
        raise
    return attempt


def shut_down(connected: socket.socket) -> None:
    """Ends the reads and writes that another thread is waiting in."""
    with suppress(OSError):
        # A TLS socket's own method would take its state away from under that thread.
        socket.socket.shutdown(connected, socket.SHUT_RDWR)


def is_ready(descriptor: int, events: int, seconds: float) -> bool:
    # select() fails on descriptors over 1023, and epoll would take one more of them.
    with getattr(selectors, "PollSelector", selectors.SelectSelector)() as selector:
        selector.register(descriptor, events)
        return bool(selector.select(seconds))


def describe(error: BaseException) -> str:
    """A network error in a few words, without its numbers."""
    if isinstance(error, ssl.SSLError) and (reason := getattr(error, "reason", None)):
        return str(reason).replace("_", " ").lower()
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
