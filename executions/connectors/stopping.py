"""How the engine asks a running step to stop, and time limits inside a step."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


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


@contextmanager
def within(seconds: float | None, outer: StopToken) -> Iterator[StopToken]:
    """A token that stops with the outer one, or after the time. Stopped then turns into TimeIsUp."""
    inner, rang = StopToken(), threading.Event()

    def ring() -> None:
        rang.set()
        inner.request()

    timer = threading.Timer(min(seconds or 0, threading.TIMEOUT_MAX), ring)
    timer.daemon = True
    if seconds is not None:
        if seconds <= 0:
            raise TimeIsUp
        timer.start()
    try:
        with outer.calling(inner.request):
            yield inner
    except Stopped:
        if rang.is_set() and not outer.requested:
            raise TimeIsUp from None
        raise
    finally:
        timer.cancel()


@contextmanager
def holding(
    places: threading.Semaphore,
    stop: StopToken,
    queued: Callable[[], AbstractContextManager[None]],
    quiet_seconds: float,
) -> Iterator[None]:
    """Holds one of the places. `queued` wraps the wait for it, once that has taken `quiet_seconds`."""
    stop.check()
    if not places.acquire(timeout=quiet_seconds):
        with queued():
            while not places.acquire(timeout=0.5):
                stop.check()
    try:
        stop.check()
        yield
    finally:
        places.release()
