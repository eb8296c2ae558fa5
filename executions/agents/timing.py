"""Time limits inside a step."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from executions.connectors.stopping import Stopped, StopToken


class TimeIsUp(Exception):
    pass


@contextmanager
def within(seconds: float | None, outer: StopToken) -> Iterator[StopToken]:
    """A token that stops with the outer one, or after the time. Stopped then turns into TimeIsUp."""
    inner, rang = StopToken(), threading.Event()

    def ring() -> None:
        rang.set()
        inner.request()

    timer = threading.Timer(seconds or 0, ring)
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
