"""Runs a script on a database, on a connection of its own."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Protocol

from executions.connectors.deadline import Deadline
from executions.connectors.errors import OutboundError
from executions.connectors.sql import vocabulary
from executions.connectors.sql.binding import Value, bind
from executions.connectors.sql.database import Database, Mode
from executions.connectors.sql.results import Collector, Result
from executions.connectors.sql.statements import Statement, split
from executions.connectors.stopping import StopToken
from workflows.definition.values import Json

MOST_BYTES = 16 * 2**20


class Session(Protocol):
    """One connection. Its methods raise OutboundError, TimeoutError or Stopped. Closing it rolls back."""

    @property
    def is_in_transaction(self) -> bool: ...

    def begin(self, mode: Mode) -> None: ...

    def execute(self, sql: str, values: Sequence[Value], collector: Collector) -> int:
        """Returns the number of rows that were changed."""

    def commit(self) -> None: ...

    def close(self) -> None: ...


def run_query(
    database: Database,
    sql: str,
    parameters: Mapping[str, Json] | None = None,
    *,
    read_only: bool = False,
    seconds: float | None = 60,
    stop: StopToken | None = None,
    most_bytes: int = MOST_BYTES,
    most_rows: int | None = None,
    before_effect: Callable[[], None] = lambda: None,
) -> Result:
    """Raises OutboundError or Stopped. `most_rows` ends a read early.

    Where it can, it runs the script in one transaction and calls `before_effect` only for the commit.
    Whatever fails before that has changed nothing.
    """
    read_only |= database.is_read_only
    statements = _checked(sql, database.provider, read_only)
    bound = [bind(statement, parameters or {}, database.provider) for statement in statements]
    # A batch for SQL Server cannot be told apart well enough to know that it fits in a transaction.
    autocommits = not read_only and (
        database.provider == "sqlserver" or any(each.needs_autocommit for each in statements)
    )
    collector, deadline = Collector(most_bytes, most_rows if read_only else None), Deadline(seconds, stop)
    was_sent, place = False, ""
    try:
        with closing(_open(database, deadline, read_only)) as session:
            session.begin("autocommit" if autocommits else "read" if read_only else "write")
            if autocommits:
                before_effect()
                was_sent = True
            for statement, (text, values) in zip(statements, bound, strict=True):
                place = f"The statement in line {statement.line} failed: " if len(statements) > 1 else ""
                collector.result.rows_affected += session.execute(text, values, collector)
                if collector.has_enough:
                    break
            place = ""
            if autocommits and session.is_in_transaction:
                raise OutboundError("The script left a transaction open, which was rolled back.", "invalid")
            if not (autocommits or read_only):
                before_effect()
                was_sent = True
                session.commit()
    except TimeoutError:
        raise OutboundError("The database did not answer in time.", "timeout", was_sent=was_sent) from None
    except OutboundError as error:
        is_rolled_back = not autocommits and error.cause == "rejected"
        raise OutboundError(
            place + str(error), error.cause, was_sent=was_sent and not is_rolled_back
        ) from None
    return collector.result


def _checked(sql: str, provider: str, read_only: bool) -> Sequence[Statement]:
    if "\0" in sql or sql.encode(errors="replace").decode() != sql:
        raise OutboundError("The query holds a NUL or another character that is not text.", "invalid")
    if not (statements := split(sql, provider)):
        raise OutboundError("The query holds no statement.", "invalid")
    for statement in statements if read_only else ():
        if provider == "sqlserver":
            # It has no read-only transactions. Ours is rolled back, so nothing may end it first.
            word = next((each for each in statement.words if each in vocabulary.BARRED_ON_SQL_SERVER), "")
        else:
            word = "" if statement.verb in vocabulary.VERBS_WHEN_READ_ONLY else statement.verb
        if word:
            raise OutboundError(f"{word.upper()} is refused, because this query may only read.", "invalid")
    return statements


def _open(database: Database, deadline: Deadline, read_only: bool) -> Session:
    # Each driver is loaded when it is first needed.
    if database.provider == "sqlite":
        from executions.connectors.sql.sqlite import SqliteSession

        return SqliteSession(database, deadline, read_only)
    if database.provider == "postgres":
        from executions.connectors.sql.postgres import PostgresSession

        return PostgresSession(database, deadline)
    from executions.connectors.sql.sql_server import SqlServerSession

    return SqlServerSession(database, deadline)
