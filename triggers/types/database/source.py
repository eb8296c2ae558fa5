"""Polls another database for a change in one value."""

from datetime import datetime

from django.utils import timezone

from executions.connectors.errors import OutboundError
from executions.connectors.sql.database import Database
from executions.remote.databases import stored_database
from nodepilot.core.redaction import Redactor
from triggers.types.database.node import read_sentinel
from triggers.watching.source import Event, PollingSource, Published, SourceError
from workflows.definition.problems import shorten
from workflows.definition.values import MISSING, Json, compact, parse, parse_or_missing, to_text
from workflows.models.connection import Connection
from workflows.uses import Use


class DatabaseSource(PollingSource):
    _value: Json = MISSING

    def configure(self, published: Published) -> None:
        try:
            self._database = _allowed_database(published)
        except OutboundError as error:
            raise SourceError(str(error)) from None
        self._config = published.config

    def poll(self) -> None:
        database = self._database
        try:
            value = read_sentinel(database, self._config.query, self.stopping)
        except OutboundError as error:
            raise SourceError(Redactor([database.password]).mask(str(error))) from None
        now, earlier = timezone.now(), self.checkpoint.cursor
        # As text, since cursors are stored without exact numbers.
        cursor = {"json": compact(value), "at": now.isoformat()}
        is_first = self._value is MISSING
        previous = _value_at(earlier, value) if is_first and earlier else self._value
        has_changed = previous is not MISSING and not _is_same(previous, value)
        if is_first and not self.checkpoint.is_seamless:
            start = datetime.fromisoformat(earlier["at"]) if earlier else self.checkpoint.since
            self.report.skip(start, now, int(has_changed), cursor)
        elif previous is MISSING:
            self.report.advance(cursor)
        elif has_changed:
            inputs = {"dbSentinel": value, "dbPrevious": previous}
            self.report.fire(Event(compact([previous, value]), inputs, can_recur=True), cursor)
        self._value = value

    def pause(self) -> None:
        self.stopping.wait(self._config.pause_seconds)


def _is_same(previous: Json, value: Json) -> bool:
    return bool(previous == value) or to_text(previous) == to_text(value)


def _value_at(cursor: Json, current: Json) -> Json:
    if "json" in cursor:
        return parse(cursor["json"])
    # An earlier release stored only the text.
    typed = MISSING if isinstance(current, str) else parse_or_missing(cursor["value"])
    return cursor["value"] if typed is MISSING else typed


def _allowed_database(published: Published) -> Database:
    if name := published.config.connection_ref.strip():
        if (connection := Connection.objects.named(name)) is None:
            raise SourceError(f"There is no connection called '{shorten(name)}'.")
        published.authority.require(Use(connection), name)
        return stored_database(connection)
    database: Database = published.config.spelled_out()
    if not database.is_in_memory:
        published.authority.require(Use(None))
    return database
