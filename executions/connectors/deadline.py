"""How long a call may take: until a time, or until it is told to stop."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

from executions.connectors.stopping import StopToken

T = TypeVar("T")

CHECK_SECONDS = 0.1
"""How long a wait may go without looking whether it should end."""
_USUAL_DELAY_SECONDS = 0.02


class Deadline:
    def __init__(self, seconds: float | None, stop: StopToken | None = None, overtime: float = 0) -> None:
        """`enforced` adds up to `overtime` for the time in which this process did not get to run."""
        self.stop = stop or StopToken()
        self._at = time.monotonic() + (math.inf if seconds is None else seconds)
        self._latest = self._at + overtime

    @property
    def seconds_left(self) -> float:
        return self._at - time.monotonic()

    @property
    def timeout(self) -> float | None:
        """For a socket or a driver. Never 0, which would make a socket non-blocking."""
        return None if self._at == math.inf else max(self._latest - time.monotonic(), 0.001)

    @property
    def is_over(self) -> bool:
        return self.stop.requested or self.seconds_left <= 0

    def check(self) -> None:
        """Raises Stopped or TimeoutError."""
        self.stop.check()
        if self.is_over:
            raise TimeoutError("no answer in time")

    def wait_for(self, blocking: Callable[[], T]) -> T:
        """For harmless calls that cannot be interrupted. One that is given up on ends in the background."""
        answer: Future[T] = Future()

        def call() -> None:
            try:
                answer.set_result(blocking())
            except Exception as error:
                answer.set_exception(error)

        _in_background(call)
        while not wait([answer], CHECK_SECONDS).done:
            self.check()
        return answer.result()

    @contextmanager
    def enforced(self, cancel: Callable[[], None], grace: float = 0) -> Iterator[None]:
        """Calls `cancel` when the time is up, or `grace` seconds after a stop.

        It is for libraries that read a socket themselves. A socket's own timeout starts anew with every
        byte, and knows nothing of stops.
        """
        ended = threading.Event()

        def cancel_when_due() -> None:
            now = time.monotonic()
            while now < self._at:
                due = min(now + CHECK_SECONDS, self._at) if self._at < self._latest else self._at
                if ended.wait(due - time.monotonic()):
                    return
                now = time.monotonic()
                if now - due > _USUAL_DELAY_SECONDS:
                    self._at = min(self._at + now - due, self._latest)
            if not ended.is_set():
                cancel()

        def cancel_after_grace() -> None:
            if not ended.wait(grace):
                cancel()

        _in_background(cancel_when_due)
        try:
            with self.stop.calling(lambda: _in_background(cancel_after_grace)):
                yield
        finally:
            ended.set()


def _in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name=f"deadline-{work.__name__}", daemon=True).start()
