"""Polls a Windows event log from a bookmark, so a poll that fails loses nothing."""

import time
from datetime import datetime

from django.utils import timezone

from triggers.types.event_log.node import SCRIPTS
from triggers.types.event_log.scripts import ScriptRunner
from triggers.watching.source import Event, PollingSource, Published
from workflows.definition.patterns import PatternError
from workflows.definition.values import Json

MOST_PER_POLL = 200
_MOST_WAITING = 1000
_SAVE_SECONDS = 60
"""Entries that match nothing move the cursor too, which is not worth a write each time."""


class EventLogSource(PollingSource):
    _runner: ScriptRunner | None = None
    _cursor: Json = None
    _has_more = False
    _saved_at = 0.0

    def configure(self, published: Published) -> None:
        self._config = published.config
        self._runner = self._runner or ScriptRunner(published, self.stopping)
        self._runner.published = published

    def poll(self) -> None:
        self._has_more = False
        if self._cursor is None:
            self._begin()
        elif self.report.backlog < _MOST_WAITING:
            self._read_on()

    def pause(self) -> None:
        if not self._has_more:
            self.stopping.wait(self._config.polling_interval_seconds)

    def close(self) -> None:
        if self._cursor:
            self.report.advance(self._cursor)
        if self._runner:
            self._runner.close()

    def _begin(self) -> None:
        earlier = self.checkpoint.cursor
        answer = self._ask(earlier, OnlyPosition=True)
        # After a failover, "the server" may be another computer.
        is_same_log = bool(earlier and earlier["computer"] == answer["Computer"])
        if self.checkpoint.is_seamless:
            self._cursor = earlier if is_same_log else _cursor_at(answer)
            self._has_more = is_same_log
            self.report.advance(self._cursor)
            return
        self._cursor = _cursor_at(answer)
        passed = answer["Position"] - answer["After"] if is_same_log else 0
        start = datetime.fromisoformat(earlier["at"]) if earlier else self.checkpoint.since
        self.report.skip(start, timezone.now(), passed, self._cursor)

    def _read_on(self) -> None:
        answer = self._ask(self._cursor)
        if answer["WasCleared"]:
            self.report.warns("The log was cleared. It is read again from its first entry.")
        if answer["Lost"]:
            self.report.warns(f"{answer['Lost']:,} entries were overwritten before they could be read.")
        for entry in answer["Entries"]:
            try:
                if self._config.matches(entry):
                    self._fire(entry, answer["Computer"])
            except PatternError as error:
                self.report.warns(f"Record {entry['Record']} was passed over, because {error}.")
        has_moved = answer["Position"] != self._cursor.get("number")
        self._cursor, self._has_more = _cursor_at(answer), answer["HasMore"]
        if answer["WasCleared"] or (has_moved and time.monotonic() - self._saved_at > _SAVE_SECONDS):
            self._saved_at = time.monotonic()
            self.report.advance(self._cursor)

    def _fire(self, entry: Json, computer: str) -> None:
        inputs = {
            "eventSource": entry["Source"],
            "eventEntryType": entry["Type"],
            "eventId": entry["Id"],
            "eventMessage": entry["Message"],
            "eventTimeWritten": entry["Time"],
            "eventRecordId": entry["Record"],
            "eventComputer": entry["Machine"] if entry["IsForwarded"] else computer,
        }
        cursor = _cursor_at({"Computer": computer, "Position": entry["Number"], "Ticks": entry["Ticks"]})
        # By its source, since that sends an entry again if it missed the collector's answer.
        origin = f"{entry['Machine']} {entry['Log']}" if entry["IsForwarded"] else computer
        identity = f"{origin} {entry['Record'] or entry['Number']} {entry['Ticks']}"
        self.report.fire(Event(identity, inputs), cursor)

    def _ask(self, cursor: Json, **more: Json) -> Json:
        assert self._runner
        arguments = self._config.script_arguments() | _after(cursor) | {"Most": MOST_PER_POLL} | more
        return self._runner.run(SCRIPTS, arguments)


def _after(cursor: Json) -> dict[str, Json]:
    if not cursor:
        return {"After": None}
    # A stored cursor may hold a record id, which in a log of forwarded entries is not the log's own number.
    key = "number" if "number" in cursor else "record"
    return {"After": cursor[key], "AfterTicks": cursor["ticks"], "AfterIsRecordId": key == "record"}


def _cursor_at(answer: Json) -> Json:
    at = timezone.now().isoformat()
    return {"computer": answer["Computer"], "number": answer["Position"], "ticks": answer["Ticks"], "at": at}
