"""How long a call may take: until a deadline, or until it is told to stop."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from executions.connectors.sockets import GLANCE_SECONDS as GLANCE_SECONDS
from executions.connectors.stopping import StopToken

T = TypeVar("T")


class Patience:
    def __init__(self, seconds: float | None, stop: StopToken | None = None) -> None:
        self.stop = stop or StopToken()
        self._deadline = time.monotonic() + (math.inf if seconds is None else seconds)

    @property
    def has_run_out(self) -> bool:
        return self.stop.requested or time.monotonic() >= self._deadline

    def check(self) -> None:
        """Raises Stopped or TimeoutError."""
        self.stop.check()
        if self.has_run_out:
            raise TimeoutError("no answer in time")

    def seconds_left(self) -> float | None:
        """Never 0, which would make a socket non-blocking."""
        return None if self._deadline == math.inf else max(self._deadline - time.monotonic(), 0.001)

    def wait_for(self, blocking: Callable[[], T]) -> T:
        """For harmless calls that cannot be interrupted. One that is given up on ends in the background."""
        answer: Future[T] = Future()

        def call() -> None:
            try:
                answer.set_result(blocking())
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=call, name="blocking-call", daemon=True).start()
        while not wait([answer], GLANCE_SECONDS).done:
            self.check()
        return answer.result()
