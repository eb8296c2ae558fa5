"""Waiting for something that other workers hold."""

import random
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

from executions.connectors.stopping import StopToken

T = TypeVar("T")

_LONGEST_PAUSE_SECONDS = 0.5


class Caller(Protocol):
    """The part of a step's context that a connection needs. A connection test has one too."""

    stop: StopToken

    def query(self, function: Callable[[], T]) -> T: ...

    def queued(self, reason: str) -> AbstractContextManager[None]: ...

    def hide(self, secret: str) -> None: ...


def wait_for(attempt: Callable[[], T | None], caller: Caller, reason: str) -> T:
    """Repeat the attempt until it yields something. The reason is shown only if the first one does not."""
    if result := attempt():
        return result
    pause = 0.02
    with caller.queued(reason):
        while True:
            caller.stop.wait(pause * random.uniform(0.5, 1))
            caller.stop.check()
            if result := attempt():
                return result
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
