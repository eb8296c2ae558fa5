"""Polls another database for a change in one value."""

from datetime import datetime

from django.utils import timezone

from executions.databases.database import Database
from executions.outbound.errors import OutboundError
from nodepilot.core.redaction import Redactor
from triggers.sources.contract import Event, PollingSource, Published, SourceError
from triggers.types.database import read_sentinel
from workflows.definition.problems import shorten
from workflows.models.connection import Connection
from workflows.uses import Use


class DatabaseSource(PollingSource):
    _value: str | None = None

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
        now, earlier = timezone.now(), self.beginning.cursor
        cursor = {"value": value, "at": now.isoformat()}
        if self._value is None and not self.beginning.is_seamless:
            start = datetime.fromisoformat(earlier["at"]) if earlier else self.beginning.since
            self.report.skip(start, now, int(bool(earlier) and earlier["value"] != value), cursor)
        elif self._value is None and not earlier:
            self.report.advance(cursor)
        elif value != (previous := earlier["value"] if self._value is None else self._value):
            inputs = {"dbSentinel": value, "dbPrevious": previous}
            self.report.fire(Event(repr([previous, value]), inputs, can_recur=True), cursor)
        self._value = value

    def pause(self) -> None:
        self.stopping.wait(self._config.pause_seconds)


def _allowed_database(published: Published) -> Database:
    if name := published.config.connection_ref.strip():
        if (connection := Connection.objects.named(name)) is None:
            raise SourceError(f"There is no connection called '{shorten(name)}'.")
        published.authority.require(Use(connection), name)
        return Database.of(connection)
    database: Database = published.config.spelled_out()
    if not database.is_in_memory:
        published.authority.require(Use(None))
    return database
