"""SQLite, in this process. So it must be kept from NodePilot's own file, and from process-wide settings."""

import os
import re
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from django.conf import settings

from executions.connectors.deadline import CHECK_SECONDS, Deadline
from executions.connectors.errors import OutboundError
from executions.connectors.sql.binding import Value
from executions.connectors.sql.database import IN_MEMORY, Database, Mode
from executions.connectors.sql.results import Collector

_MOST_VALUE_BYTES = 128 * 2**20
_MOST_PAGES_IN_MEMORY = 65_536  # 256 MiB
_SIDE_FILES = ("", "-wal", "-shm", "-journal")
_FIXED_PRAGMAS = {
    *("data_store_directory", "temp_store_directory", "hard_heap_limit", "soft_heap_limit"),
    *("busy_timeout", "max_page_count", "query_only", "temp_store"),
}
_NO_TEXT = re.compile(r"Could not decode to UTF-8 column ('.*?') with text")
_OWN_FILE = "NodePilot's own database cannot be opened by a workflow."


class SqliteSession:
    def __init__(self, database: Database, deadline: Deadline, read_only: bool) -> None:
        self._database, self._deadline = database, deadline
        self._objection = ""
        address = IN_MEMORY
        if not database.is_in_memory:
            if not os.path.isabs(database.name):
                raise OutboundError(f"{database.name} is not a full path on this worker's system.", "invalid")
            if objection := _objection_to(database.name, within_roots=database.may_attach_files):
                raise OutboundError(objection, "invalid")
            mode = "ro" if read_only else "rw" if database.keywords.get("FailIfMissing") == "yes" else "rwc"
            address = f"{Path(os.path.realpath(database.name)).as_uri()}?mode={mode}"
        try:
            # A wait for a lock cannot be interrupted, so each one is short, and `_start` repeats it.
            self._connection = sqlite3.connect(address, CHECK_SECONDS, isolation_level=None, uri=True)
        except sqlite3.Error as error:
            raise OutboundError(f"{database.name} cannot be opened: {error}.", "unreachable") from None
        self._connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MOST_VALUE_BYTES)
        self._connection.execute(f"PRAGMA foreign_keys = {database.keywords.get('ForeignKeys', 'yes')}")
        if database.keywords.get("RecursiveTriggers") == "yes":
            self._connection.execute("PRAGMA recursive_triggers = yes")
        self._connection.execute(f"PRAGMA query_only = {int(read_only)}")
        if database.is_in_memory:
            self._connection.execute(f"PRAGMA max_page_count = {_MOST_PAGES_IN_MEMORY}")
        self._connection.set_authorizer(self._authorize)
        self._connection.set_progress_handler(lambda: deadline.is_over, 100_000)

    @property
    def is_in_transaction(self) -> bool:
        return self._connection.in_transaction

    def begin(self, mode: Mode) -> None:
        if mode != "autocommit":
            self._start("BEGIN" if mode == "read" else "BEGIN IMMEDIATE")

    def execute(self, sql: str, values: Sequence[Value], collector: Collector) -> int:
        changes_before = self._connection.total_changes
        cursor = self._start(sql, values)
        try:
            if cursor.description:
                collector.begin_set(column[0] for column in cursor.description)
            while not collector.has_enough and (row := cursor.fetchone()) is not None:
                self._deadline.check()
                collector.add([row])
        except sqlite3.Error as error:
            raise self._explained(error) from None
        finally:
            cursor.close()  # With rows left, it would keep its lock even after the connection is closed.
        # Python counts only for statements that begin with their verb, not with WITH.
        return cursor.rowcount if cursor.rowcount >= 0 else self._connection.total_changes - changes_before

    def commit(self) -> None:
        self._start("COMMIT")

    def close(self) -> None:
        self._connection.close()

    def _start(self, sql: str, values: Sequence[Value] = ()) -> sqlite3.Cursor:
        while True:
            self._deadline.check()
            try:
                return self._connection.execute(sql, values)
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorname", "") not in ("SQLITE_BUSY", "SQLITE_BUSY_RECOVERY"):
                    raise self._explained(error) from None
            self._deadline.stop.wait(0.01)

    def _explained(self, error: sqlite3.Error) -> OutboundError:
        self._deadline.check()
        if self._objection:
            return OutboundError(self._objection, "invalid")
        if column := _NO_TEXT.match(str(error)):
            message = (
                f"The column {column[1]} holds bytes that are no UTF-8 text. Cast it to BLOB to get Base64."
            )
            return OutboundError(message, "invalid")
        return OutboundError(f"SQLite: {error}", "rejected")

    def _authorize(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        # A plain VACUUM attaches a temporary database, whose name is empty.
        if action == sqlite3.SQLITE_ATTACH and first not in ("", IN_MEMORY):
            if not self._database.may_attach_files:
                self._objection = "Other files can be attached only where dataSource names a file."
            elif first is None or first.startswith("file:"):
                self._objection = "A file to attach must be written out as a plain path."
            else:
                self._objection = _objection_to(first, within_roots=True)
        elif action == sqlite3.SQLITE_PRAGMA and second is not None and str(first).lower() in _FIXED_PRAGMAS:
            self._objection = f"The pragma {first} cannot be set by a workflow."
        return sqlite3.SQLITE_DENY if self._objection else sqlite3.SQLITE_OK


def _objection_to(path: str, *, within_roots: bool) -> str:
    """Nothing is opened here: closing any handle on our own file would drop this process's locks on it."""
    real = Path(os.path.realpath(path))
    own = settings.DATABASES["default"]
    if str(own["ENGINE"]).endswith("sqlite3"):
        ours = [os.path.realpath(str(own["NAME"])) + suffix for suffix in _SIDE_FILES]
        if any(_is_same(f"{real}{suffix}", each) for suffix in _SIDE_FILES for each in ours):
            return _OWN_FILE
    if real.exists() and not real.is_file():
        return f"{path} is not a file."
    roots = settings.NODEPILOT_FILE_ROOTS if within_roots else ()
    if roots and not any(real.is_relative_to(os.path.realpath(root)) for root in roots):
        return f"{path} is outside the folders that NODEPILOT_FILE_ROOTS allows."
    return ""


def _is_same(one: str, other: str) -> bool:
    with suppress(OSError):
        return os.path.samefile(one, other)
    return os.path.normcase(one) == os.path.normcase(other)
