"""Shares a number of places, such as processes or connections, fairly among workflows."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from uuid import UUID

from executions.connectors.stopping import StopToken

Owner = UUID | None
"""A workflow's id, or None for work that belongs to no workflow."""

Waiting = Callable[[Owner], AbstractContextManager[object]]
"""Wraps a wait for a place. It is given the owner that has most of them."""


def silently(holder: Owner) -> AbstractContextManager[object]:
    return nullcontext()


def kept_of(size: int) -> int:
    """How many places are only for owners that have none. A job cannot be made to give its place up."""
    return size // 5


class Shares:
    """A free place goes to the owner that has fewest, and among equals to each in turn."""

    def __init__(self, size: int, kept: int | None = None) -> None:
        self._size = size
        self._kept = kept_of(size) if kept is None else kept
        self._lock = threading.Lock()
        self._held: Counter[Owner] = Counter()
        self._queues: dict[Owner, deque[threading.Event]] = {}
        """The owner whose turn is next comes first."""

    @contextmanager
    def place(
        self, owner: Owner, stop: StopToken, waiting: Waiting = silently, quiet_seconds: float = 0
    ) -> Iterator[None]:
        """Holds one place. `waiting` wraps the wait for it, once that has taken `quiet_seconds`."""
        stop.check()
        turn = threading.Event()
        with self._lock:
            self._queues.setdefault(owner, deque()).append(turn)
            self._hand_out()
        try:
            with stop.calling(turn.set):
                if not turn.wait(quiet_seconds):
                    with waiting(self._holder()):
                        turn.wait()
            stop.check()
            yield
        finally:
            self._leave(owner, turn)

    def _holder(self) -> Owner:
        with self._lock:
            return max(self._held, key=self._held.__getitem__, default=None)

    def _leave(self, owner: Owner, turn: threading.Event) -> None:
        with self._lock:
            if turn in self._queues.get(owner, ()):
                self._queues[owner].remove(turn)
                if not self._queues[owner]:
                    del self._queues[owner]
            else:
                self._held -= Counter([owner])
                self._send_to_the_back(owner)
                self._hand_out()

    def _hand_out(self) -> None:
        while self._queues:
            owner = min(self._queues, key=self._held.__getitem__)
            if self._held.total() >= self._size - (self._kept if self._held[owner] else 0):
                return
            self._held[owner] += 1
            self._queues[owner].popleft().set()
            self._send_to_the_back(owner)

    def _send_to_the_back(self, owner: Owner) -> None:
        if queue := self._queues.pop(owner, None):
            self._queues[owner] = queue
