"""Turns what one source reports into notes for the outbox."""

import json
import logging
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple
from uuid import UUID

from django.db.models import Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from nodepilot.core.fields import storable
from nodepilot.core.redaction import Redactor
from triggers.models.sources import Health, TriggerSource
from triggers.watching.source import Event
from workflows.definition.problems import shorten
from workflows.definition.values import Json

if TYPE_CHECKING:
    from triggers.watching.outbox import Outbox

logger = logging.getLogger(__name__)

MOST_NAMES = 1000


class Term(NamedTuple):
    """One watcher's time as the leader."""

    lease_id: UUID
    began_at: datetime


class Window(NamedTuple):
    """A time in which nobody watched, and how many events it held."""

    start: datetime
    end: datetime
    size: int
    names: Sequence[str] = ()


@dataclass(frozen=True)
class Note:
    """One report of a source, which is stored whole or not at all."""

    columns: Mapping[str, object] = field(default_factory=dict)
    event: Event | None = None
    skipped: Window | None = None


def _moved_to(cursor: Json) -> dict[str, object]:
    return {"cursor_json": json.dumps(cursor), "watched_until": None}


class Reporter:
    def __init__(self, row: TriggerSource, term: Term, outbox: "Outbox", *, is_seamless: bool) -> None:
        self.source_id, self.epoch, self.term = row.pk, row.epoch, term
        self.name = f"'{row.label}' of '{row.version.name}'"
        self.redactor = Redactor()
        self.is_current = is_seamless
        """Its cursor has no downtime behind it, so a standby may carry on from there."""
        self._watched_until = row.watched_until
        self._outbox = outbox
        self._error: str | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    @property
    def backlog(self) -> int:
        return self._outbox.events_waiting(self)

    def fire(self, event: Event, cursor: Json, **columns: object) -> None:
        self._put(Note(_moved_to(cursor) | columns, event))

    def advance(self, cursor: Json, **columns: object) -> None:
        self._put(Note(_moved_to(cursor) | columns))

    def skip(
        self, start: datetime, end: datetime, count: int, cursor: Json, names: Sequence[str] = ()
    ) -> None:
        if self._watched_until and start < self._watched_until < end:
            start = self._watched_until
        when = (moment.isoformat(timespec="seconds") for moment in (start, end))
        level = logging.WARNING if count else logging.INFO
        logger.log(level, "Trigger %s jumps from %s to %s: %d skipped.", self.name, *when, count)
        shown = [storable(self.redactor.mask(name)) for name in names[:MOST_NAMES]]
        self._put(Note(_moved_to(cursor), skipped=Window(start, end, count, shown)))

    def works(self) -> None:
        if self._error:
            logger.info("Trigger %s works again.", self.name)
        if self._error != "":
            self._error = ""
            self._put(Note({"health": Health.HEALTHY, "failing_since": None}))

    def fails(self, message: str) -> None:
        if message != self._error:
            self._error = message
            since = Coalesce("failing_since", Value(timezone.now()))
            self.warns(message, health=Health.FAILING, failing_since=since, next_fire_at=None)

    def warns(self, message: str, **columns: object) -> None:
        message = shorten(self.redactor.mask(message), 2000)
        logger.warning("Trigger %s: %s", self.name, message)
        self._put(Note({"last_error": message, "last_error_at": timezone.now(), **columns}))

    def close(self) -> None:
        """What a source reports from now on is dropped: its cursor has not moved, so its heir sees it."""
        with self._lock:
            self._is_closed = True

    def _put(self, note: Note) -> None:
        with self._lock:
            if not self._is_closed:
                self.is_current |= "cursor_json" in note.columns
                self._outbox.put(self, note)
