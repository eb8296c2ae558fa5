"""How the engine asks a running step to stop, and time limits inside a step."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import ParamSpec

P = ParamSpec("P")


class Stopped(Exception):
    """Raised inside a step that gives up because it was asked to stop. The engine knows why."""


class StopToken:
    """Set once: on cancel, on a timeout, or when the driver gives the run up."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], object]] = []

    @property
    def requested(self) -> bool:
        return self._event.is_set()

    def request(self) -> None:
        with self._lock:
            self._event.set()
            callbacks, self._callbacks = self._callbacks, []
            # Under the lock, so that no callback runs after its `calling` block has ended.
            for callback in callbacks:
                callback()

    def check(self) -> None:
        if self.requested:
            raise Stopped

    def wait(self, seconds: float | None = None) -> bool:
        """Sleep until a stop is requested or the time is up; true if it was requested."""
        return self._event.wait(seconds)

    @contextmanager
    def calling(self, callback: Callable[[], object]) -> Iterator[None]:
        """Call `callback` if a stop is requested before or during the block.

        It runs on the driver's own thread, so it must return at once and not raise.
        """
        with self._lock:
            if self.requested:
                callback()
            else:
                self._callbacks.append(callback)
        try:
            yield
        finally:
            with self._lock:
                if callback in self._callbacks:
                    self._callbacks.remove(callback)


class TimeIsUp(Exception):
    """The time limit of `within` has stopped its block."""


class TimedStop(StopToken):
    """Stops by itself when its time is up."""

    def __init__(self, seconds: float | None) -> None:
        super().__init__()
        self.is_up = False
        self._left = seconds
        self._timer: threading.Timer | None = None
        self._since = 0.0

    def start_clock(self) -> None:
        if self._left is not None and not (self._timer or self.requested):
            self._timer = threading.Timer(min(self._left, threading.TIMEOUT_MAX), self._ring)
            self._timer.daemon, self._since = True, time.monotonic()
            self._timer.start()

    def stop_clock(self) -> None:
        if self._timer and self._left is not None:
            self._timer.cancel()
            self._timer, self._left = None, self._left - (time.monotonic() - self._since)

    def not_counting(
        self, wait: Callable[P, AbstractContextManager[None]]
    ) -> Callable[P, AbstractContextManager[None]]:
        """The same wait, during which the clock stands still."""

        @contextmanager
        def uncounted(*args: P.args, **kwargs: P.kwargs) -> Iterator[None]:
            self.stop_clock()
            try:
                with wait(*args, **kwargs):
                    yield
            finally:
                self.start_clock()

        return uncounted

    def _ring(self) -> None:
        self.is_up = True
        self.request()


@contextmanager
def within(seconds: float | None, outer: StopToken) -> Iterator[TimedStop]:
    """A token that stops with the outer one, or after the time. Stopped then turns into TimeIsUp."""
    if seconds is not None and seconds <= 0:
        raise TimeIsUp
    inner = TimedStop(seconds)
    inner.start_clock()
    try:
        with outer.calling(inner.request):
            yield inner
    except Stopped:
        if inner.is_up and not outer.requested:
            raise TimeIsUp from None
        raise
    finally:
        inner.stop_clock()
