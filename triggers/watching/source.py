"""The base classes of sources: what one is given, and how it reports."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from django.utils import timezone

from executions.activities.contract import StepError
from executions.connectors.stopping import Stopped, StopToken
from executions.overlap import Overlap
from nodepilot.core.errors import Refusal
from workflows.definition.values import Json
from workflows.uses import Authority

logger = logging.getLogger(__name__)


class SourceError(Exception):
    """The source cannot watch at present. The message is for the operator."""


@dataclass(frozen=True)
class Published:
    """A trigger node's settings, and what its publisher may use."""

    config: Any
    target: str
    credential_id: str
    authority: Authority


@dataclass(frozen=True)
class Checkpoint:
    """Where a source carries on from."""

    cursor: Json
    """None if the source has not been watched since it was enabled or changed."""
    since: datetime
    """When that was."""
    is_seamless: bool
    """No time has passed without a leader, so what arose since the cursor fires. Otherwise it is skipped."""


@dataclass(frozen=True)
class Event:
    """Something that starts a run. Its identity keeps it from starting a second one."""

    identity: str
    inputs: Mapping[str, Json]
    can_recur: bool = False
    """The same thing may truly happen again, such as a file that is dropped twice."""
    is_overdue: bool = False
    """It was noticed so late that it counts only if the watcher still leads."""
    overlap: Overlap | None = "allow"
    seen_at: datetime = field(default_factory=timezone.now)


class Report(Protocol):
    """How a source reports. No method waits for the database. What one source reports is stored in order."""

    @property
    def backlog(self) -> int:
        """The events that are not stored yet."""

    def fire(self, event: Event, cursor: Json, **columns: object) -> None: ...

    def advance(self, cursor: Json, **columns: object) -> None: ...

    def skip(
        self, start: datetime, end: datetime, count: int, cursor: Json, names: Sequence[str] = ()
    ) -> None:
        """`start` is the cursor's time. If the source was watched beyond that, the later time is shown."""

    def works(self) -> None: ...

    def fails(self, message: str) -> None: ...

    def warns(self, message: str) -> None:
        """Something went wrong, but the source carries on."""


class Source(ABC):
    """Watches for the events of one published trigger."""

    def __init__(self, checkpoint: Checkpoint, report: Report) -> None:
        self.checkpoint, self.report = checkpoint, report

    @abstractmethod
    def configure(self, published: Published) -> None:
        """Look up what the settings name, and check the rights. Called again when any of that changes.

        It runs on the watcher's own thread: it may use our database, but must wait for nothing else.
        """

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None:
        """Asks the source to stop, and returns at once."""

    def join(self, seconds: float) -> None:  # noqa: B027
        """Wait until it has reported its last cursor."""


class PollingSource(Source):
    """A source with a thread of its own, so that it can hang without holding up another."""

    def __init__(self, checkpoint: Checkpoint, report: Report) -> None:
        super().__init__(checkpoint, report)
        self.stopping = StopToken()
        self._thread = threading.Thread(target=self._run, name=type(self).__name__, daemon=True)

    @abstractmethod
    def poll(self) -> None: ...

    @abstractmethod
    def pause(self) -> None:
        """Wait for the next poll, or until `stopping` is requested."""

    def close(self) -> None:
        """The thread's last act."""

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self.stopping.request()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _run(self) -> None:
        last_surprise = ""
        while not self.stopping.requested:
            try:
                self.poll()
                self.report.works()
            except Stopped:
                break
            except (SourceError, StepError, Refusal) as error:
                self.report.fails(str(error))
            except Exception as error:
                if repr(error) != last_surprise:
                    logger.exception("A trigger's source failed unexpectedly.")
                last_surprise = repr(error)
                self.report.fails(f"Unexpected {type(error).__name__}. The worker's log has the details.")
            self.pause()
        self.close()
