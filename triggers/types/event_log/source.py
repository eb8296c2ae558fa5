"""Polls a Windows event log by record id, so a poll that fails loses nothing."""

import time
from datetime import datetime

from django.utils import timezone

from executions.activities.windows.functions import FUNCTIONS
from triggers.types.event_log.node import SCRIPT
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
        passed = answer["Position"] - (0 if answer["WasCleared"] else earlier["record"]) if is_same_log else 0
        start = datetime.fromisoformat(earlier["at"]) if earlier else self.checkpoint.since
        self.report.skip(start, timezone.now(), passed, self._cursor)

    def _read_on(self) -> None:
        answer = self._ask(self._cursor)
        if answer["WasCleared"]:
            self.report.warns("The log was cleared. It is read again from its first entry.")
        for entry in answer["Entries"]:
            try:
                if self._config.matches(entry):
                    self._fire(entry, answer["Computer"])
            except PatternError as error:
                self.report.warns(f"Record {entry['Record']} was passed over, because {error}.")
        has_moved = answer["Position"] != self._cursor["record"]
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
            "eventComputer": computer,
        }
        cursor = _cursor_at({"Computer": computer, "Position": entry["Record"], "Ticks": entry["Ticks"]})
        self.report.fire(Event(f"{computer} {entry['Record']} {entry['Ticks']}", inputs), cursor)

    def _ask(self, cursor: Json, **more: Json) -> Json:
        assert self._runner
        after = {"After": cursor["record"], "AfterTicks": cursor["ticks"]} if cursor else {"After": None}
        arguments = self._config.script_arguments() | after | {"Most": MOST_PER_POLL} | more
        return self._runner.run((FUNCTIONS, SCRIPT), arguments)


def _cursor_at(answer: Json) -> Json:
    at = timezone.now().isoformat()
    return {"computer": answer["Computer"], "record": answer["Position"], "ticks": answer["Ticks"], "at": at}
