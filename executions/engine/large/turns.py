"""Large results take turns from their arrival to their commit, which bounds both memory and commits.

Whoever has a turn waits for nothing but the database, so turns cannot deadlock.
"""

from contextlib import ExitStack
from uuid import UUID

from executions.connectors.sharing import Shares, Waiting
from executions.connectors.stopping import StopToken

LARGE_BYTES = 256 * 1024
HUGE_BYTES = 2 * 1024 * 1024


class Turns:
    """Those of one driver. More at once would be no faster, since the work holds the interpreter's lock."""

    def __init__(self) -> None:
        self._large, self._huge = Shares(8, kept=0), Shares(1, kept=0)

    def for_size(self, size: int) -> Shares | None:
        return None if size < LARGE_BYTES else self._large if size < HUGE_BYTES else self._huge


class Turn:
    """One step's, for its own thread."""

    def __init__(self, turns: Turns, workflow_id: UUID, stop: StopToken, waiting: Waiting) -> None:
        self._turns, self._workflow_id, self._stop, self._waiting = turns, workflow_id, stop, waiting
        self._shares: Shares | None = None
        self._held = ExitStack()

    def take(self, size: int) -> None:
        """In place of the one that it has. Raises Stopped."""
        if (shares := self._turns.for_size(size)) is not self._shares:
            self.end()
            if shares:
                self._held.enter_context(shares.place(self._workflow_id, self._stop, self._waiting))
                self._shares = shares

    def end(self) -> None:
        self._shares = None
        self._held.close()
