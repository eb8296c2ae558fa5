"""Holds what the sources have seen until the database accepts it. One thread stores it, in batches."""

import logging
import threading
import time
from collections import deque
from itertools import islice

from django.db import connection

from nodepilot.core.outages import is_outage
from triggers.watching.recording import Batch, record
from triggers.watching.reporting import Note, Reporter

logger = logging.getLogger(__name__)

_MOST_PER_BATCH = 100
_MOST_PER_SOURCE = 20
"""The sources take turns, so that a flood of files does not hold up a schedule."""
_GATHER_SECONDS = 0.01
_RETRY_SECONDS = 0.25


class Outbox:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._notes: dict[Reporter, deque[Note]] = {}
        self._is_closed = False
        self._thread = threading.Thread(target=self._run, name="trigger-outbox", daemon=True)
        self._thread.start()

    def put(self, reporter: Reporter, note: Note) -> None:
        with self._changed:
            self._notes.setdefault(reporter, deque()).append(note)
            self._changed.notify_all()

    def events_waiting(self, reporter: Reporter) -> int:
        with self._changed:
            return sum(note.event is not None for note in self._notes.get(reporter, ()))

    def flush(self, seconds: float) -> bool:
        """True once everything is stored."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._notes, seconds)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            for reporter in self._notes:
                if lost := self.events_waiting(reporter):
                    logger.error("Trigger %s: %d event(s) could not be stored in time.", reporter.name, lost)
        self._thread.join(1)

    def _run(self) -> None:
        while self._wait_for_notes():
            # Schedules that are due in the same second then share a commit.
            time.sleep(_GATHER_SECONDS)
            if not self._store(self._next_batch()):
                time.sleep(_RETRY_SECONDS)
        connection.close()

    def _wait_for_notes(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._notes or self._is_closed)
            return not self._is_closed

    def _next_batch(self) -> Batch:
        batch: Batch = {}
        room = _MOST_PER_BATCH
        with self._changed:
            for reporter in list(islice(self._notes, _MOST_PER_BATCH)):
                if room <= 0:
                    break
                notes = self._notes[reporter] = self._notes.pop(reporter)
                batch[reporter] = list(islice(notes, _MOST_PER_SOURCE))
                room -= len(batch[reporter])
        return batch

    def _store(self, batch: Batch) -> bool:
        """False if none of it could be stored yet."""
        try:
            stored = record(batch)
        except Exception as error:
            connection.close()
            if is_outage(error):
                return False
            return self._single_out(batch)
        for reporter in stored:
            self._remove(reporter, len(batch[reporter]))
        return bool(stored)

    def _single_out(self, batch: Batch) -> bool:
        """Finds the note that the database will never accept, so that it costs no other its turn."""
        (reporter, notes), *others = batch.items()
        if others or len(notes) > 1:
            results = [self._store({reporter: notes[:1]}) for reporter, notes in batch.items()]
            return any(results)
        logger.exception("Trigger %s: what it saw cannot be stored.", reporter.name)
        self._remove(reporter, 1)
        if notes[0].event:
            reporter.warns("An event could not be stored. The worker's log has the details.")
        return True

    def _remove(self, reporter: Reporter, count: int) -> None:
        with self._changed:
            notes = self._notes[reporter]
            for _ in range(count):
                notes.popleft()
            if not notes:
                del self._notes[reporter]
            self._changed.notify_all()
