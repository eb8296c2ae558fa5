"""PostgreSQL, through psycopg's libpq layer. Its cursors hold a whole result before it can be counted."""

import math
import re
import selectors
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg import pq
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Loader, PyFormat, Transformer
from psycopg.pq.abc import PGresult
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

from executions.connectors.deadline import CHECK_SECONDS, Deadline
from executions.connectors.errors import Cause, OutboundError
from executions.connectors.sockets import CONNECT_SECONDS, is_ready, unreadable_authorities
from executions.connectors.sql.binding import Value
from executions.connectors.sql.database import Database, Mode
from executions.connectors.sql.results import Collector
from nodepilot.core import trust
from workflows.definition.values import parse

_HAS_ROWS = (pq.ExecStatus.SINGLE_TUPLE, pq.ExecStatus.TUPLES_OK)
_ADVICE = {
    "25006": "If the query is meant to write, set readOnly to false and use a connection that may write.",
    "42883": "A parameter has the type of its value. Where text is needed, write @name::text.",
}
_SETTINGS = {
    "datestyle": "ISO",
    "extra_float_digits": "3",
    "intervalstyle": "iso_8601",
    "standard_conforming_strings": "on",
    "idle_in_transaction_session_timeout": "60000",
}


class _Timestamp(Loader):
    """ISO 8601, straight from the text. Python's datetime has no infinity."""

    def load(self, data: Buffer) -> str:
        text = bytes(data).decode().replace(" ", "T", 1)
        return f"{text}:00" if text[-3] in "+-" else text


_ADAPTERS = AdaptersMap(psycopg.adapters)
for _type in ("timestamp", "timestamptz"):
    _ADAPTERS.register_loader(_type, _Timestamp)
for _type in ("date", "time", "timetz", "interval", "inet", "cidr"):
    _ADAPTERS.register_loader(_type, TextLoader)
for _type in ("int4", "int8", "num", "date", "ts", "tstz"):
    _ADAPTERS.register_loader(f"{_type}range", TextLoader)
    _ADAPTERS.register_loader(f"{_type}multirange", TextLoader)
set_json_loads(parse, _ADAPTERS)


class PostgresSession:
    def __init__(self, database: Database, deadline: Deadline) -> None:
        self._deadline = deadline
        self._command_seconds = int(database.keywords.get("CommandTimeout", 0))
        self._connection = deadline.wait_for(lambda: _connect(database))
        self._raw = self._connection.pgconn

    @property
    def is_in_transaction(self) -> bool:
        return self._raw.transaction_status != pq.TransactionStatus.IDLE

    def begin(self, mode: Mode) -> None:
        wanted = dict(_SETTINGS)
        # The server keeps the step's time limit too, in case this process dies or freezes.
        backstop = self._deadline.timeout and math.ceil(self._deadline.timeout + 1)
        if seconds := min(filter(None, (backstop, self._command_seconds)), default=0):
            wanted["statement_timeout"] = str(min(seconds * 1000, 2**31 - 1))
        # Behind a pooler such as PgBouncer, a session's settings would reach other clients.
        scope = "SESSION" if mode == "autocommit" else "LOCAL"
        opening = {"read": "BEGIN READ ONLY;", "write": "BEGIN;", "autocommit": ""}[mode]
        self._run(opening + "".join(f"SET {scope} {name} = {value};" for name, value in wanted.items()))

    def commit(self) -> None:
        self._run("COMMIT")

    def execute(self, sql: str, values: Sequence[Value], collector: Collector) -> int:
        adapting = Transformer(self._connection)
        changed, has_begun = 0, False
        with _explaining():
            dumped = adapting.dump_sequence(values, [PyFormat.TEXT] * len(values))
            self._raw.send_query_params(sql.encode(), dumped, adapting.types)
            self._raw.set_single_row_mode()
            for result in self._results():
                if result.status in _HAS_ROWS:
                    adapting.set_pgresult(result, set_loaders=not has_begun)
                    if not has_begun:
                        collector.begin_set(
                            (result.fname(at) or b"").decode() for at in range(result.nfields)
                        )
                    has_begun = True
                    collector.add(adapting.load_rows(0, result.ntuples, tuple))
                elif result.status == pq.ExecStatus.FATAL_ERROR:
                    raise _reported(result)
                elif result.status not in (pq.ExecStatus.COMMAND_OK, pq.ExecStatus.EMPTY_QUERY):
                    raise OutboundError("COPY to or from the client is not supported.", "invalid")
                if (result.command_status or b"").startswith((b"INSERT", b"UPDATE", b"DELETE", b"MERGE")):
                    changed = result.command_tuples or 0
                if collector.has_enough:
                    break
        return changed

    def close(self) -> None:
        # The server would not notice a closed connection until the query has something to send.
        if self._raw.transaction_status == pq.TransactionStatus.ACTIVE:
            with suppress(psycopg.Error):
                self._connection.cancel_safe(timeout=5)
        self._connection.close()

    def _run(self, sql: str) -> None:
        with _explaining():
            self._raw.send_query(sql.encode())
            for result in self._results():
                if result.status == pq.ExecStatus.FATAL_ERROR:
                    raise _reported(result)

    def _results(self) -> Iterator[PGresult]:
        while self._raw.flush():
            self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE)
        while True:
            self._deadline.check()
            while self._raw.is_busy():
                self._wait(selectors.EVENT_READ)
            if (result := self._raw.get_result()) is None:
                return
            yield result

    def _wait(self, events: int) -> None:
        while not is_ready(self._raw.socket, events, CHECK_SECONDS):
            self._deadline.check()
        self._raw.consume_input()


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except psycopg.OperationalError as error:
        raise OutboundError(f"The connection to PostgreSQL was lost: {_one_line(error)}", "lost") from None
    except (psycopg.Error, RecursionError, ValueError) as error:
        raise OutboundError(f"PostgreSQL: {_one_line(error)}", "invalid") from None


def _connect(database: Database) -> "psycopg.Connection[Any]":
    with ExitStack() as stack:
        options: dict[str, Any] = {
            "host": database.host,
            "port": database.port or 5432,
            "dbname": database.name or None,
            "user": database.username or None,
            "password": database.password or None,
            "sslmode": database.tls,
            "connect_timeout": database.keywords.get("ConnectTimeout", CONNECT_SECONDS),
            "application_name": database.keywords.get("ApplicationName", "NodePilot"),
            "channel_binding": database.keywords.get("ChannelBinding"),
            "target_session_attrs": database.keywords.get("TargetSessionAttributes"),
            "options": _server_options(database.keywords) or None,
        }
        if database.tls.startswith("verify"):
            options["sslrootcert"] = path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "ca.pem")
            path.write_bytes(database.ca_certificate.encode() or _usual_authorities())
        try:
            return psycopg.connect(
                autocommit=True,
                context=_ADAPTERS,
                keepalives_idle=30,
                client_encoding="utf8",
                **options,
            )
        except (psycopg.Error, UnicodeError) as error:
            # Trying a wrong password again only locks the account.
            cause: Cause = "invalid" if "authentication failed" in str(error) else "unreachable"
            raise OutboundError(f"PostgreSQL: {_one_line(error)}", cause) from None


def _server_options(keywords: Mapping[str, str]) -> str:
    """The server splits them at each space that has no backslash before it."""
    options = [keywords.get("Options", "")]
    for keyword, setting in (("SearchPath", "search_path"), ("Timezone", "timezone")):
        if keyword in keywords:
            options.append(f"-c {setting}=" + re.sub(r"[\\\s]", r"\\\g<0>", keywords[keyword]))
    return " ".join(options).strip()


def _usual_authorities() -> bytes:
    """The bundled libpq's idea of "system" is the machine that it was built on."""
    try:
        return trust.authorities_as_pem()
    except OSError as error:
        raise unreadable_authorities(error) from None


def _reported(result: PGresult) -> OutboundError:
    def field(code: pq.DiagnosticField) -> str:
        return (result.error_field(code) or b"").decode(errors="replace")

    text = f"PostgreSQL: {result.get_error_message()}"
    if field(pq.DiagnosticField.SEVERITY_NONLOCALIZED) != "ERROR":
        return OutboundError(text, "lost")
    state = field(pq.DiagnosticField.SQLSTATE)
    advice = f"\n{_ADVICE[state]}" if state in _ADVICE else ""
    return OutboundError(f"{text}{advice} (SQLSTATE {state})", "rejected")


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
