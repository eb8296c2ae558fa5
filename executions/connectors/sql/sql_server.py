"""SQL Server, through mssql-python (the extra `sqlserver`)."""

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from executions.connectors.deadline import Deadline
from executions.connectors.errors import Cause, OutboundError
from executions.connectors.sockets import CONNECT_SECONDS
from executions.connectors.sql.binding import Value
from executions.connectors.sql.database import Database, Mode
from executions.connectors.sql.results import Collector

_TIMEOUTS = ("ConnectTimeout", "CommandTimeout")
"""The driver takes these as arguments, not as keywords."""


def odbc_string(database: Database) -> str:
    texts = {
        "Server": database.host + (f",{database.port}" if database.port else ""),
        "Database": database.name,
        "UID": database.username,
        "PWD": database.password if database.username else "",
    }
    flags = {
        "Trusted_Connection": not database.username,
        "Encrypt": database.tls != "disable",
        "TrustServerCertificate": not database.tls.startswith("verify"),
    }
    if "Authentication" in database.keywords:
        del flags["Trusted_Connection"]
    pairs = {key: _quoted(text) for key, text in texts.items() if text}
    pairs |= {key: "yes" if is_on else "no" for key, is_on in flags.items()}
    pairs |= {key: text if text.isalnum() else _quoted(text) for key, text in database.keywords.items()}
    return ";".join(f"{key}={value}" for key, value in pairs.items() if key not in _TIMEOUTS)


def _quoted(text: str) -> str:
    return "{" + text.replace("}", "}}") + "}"


class SqlServerSession:
    def __init__(self, database: Database, deadline: Deadline) -> None:
        try:
            import mssql_python
        except ImportError as error:
            message = f"SQL Server needs its driver: pip install 'nodepilot[sqlserver]' ({error})."
            raise OutboundError(message, "invalid") from None
        self._deadline = deadline
        # Its pool would hand one step's open transaction or temporary tables to the next.
        mssql_python.pooling(enabled=False)
        to_connect = int(database.keywords.get("ConnectTimeout", CONNECT_SECONDS))
        try:
            self._connection = deadline.wait_for(
                lambda: mssql_python.connect(odbc_string(database), autocommit=True, timeout=to_connect)
            )
        except (mssql_python.Error, RuntimeError, ValueError) as error:
            cause: Cause = "invalid" if "Login failed" in str(error) else "unreachable"
            raise OutboundError(f"SQL Server: {error}", cause) from None
        self._errors = (mssql_python.Error, RuntimeError)
        limits = math.ceil(deadline.timeout or 0), int(database.keywords.get("CommandTimeout", 0))
        self._connection.timeout = min(filter(None, limits), default=0)

    @property
    def is_in_transaction(self) -> bool:
        collector = Collector(1024, None)
        self.execute("SELECT @@TRANCOUNT", (), collector)
        return collector.result.first_cell != "0"

    def begin(self, mode: Mode) -> None:
        self._connection.autocommit = mode == "autocommit"

    def commit(self) -> None:
        self._connection.commit()

    def execute(self, sql: str, values: Sequence[Value], collector: Collector) -> int:
        cursor = self._connection.cursor()
        cancelling = threading.Thread(target=_cancel, args=(cursor,), daemon=True)
        try:
            with self._deadline.stop.calling(cancelling.start):
                self._deadline.check()
                cursor.execute(sql, list(values), use_prepare=bool(values))
                return self._read(cursor, collector)
        except self._errors as error:
            self._deadline.check()
            is_lost = any(words in str(error) for words in ("Communication link", "TCP Provider"))
            raise OutboundError(f"SQL Server: {error}", "lost" if is_lost else "rejected") from None
        finally:
            # The statement's handle must outlive the call that cancels it.
            if cancelling.ident:
                cancelling.join()

    def close(self) -> None:
        with suppress(*self._errors):
            self._connection.close()

    def _read(self, cursor: Any, collector: Collector) -> int:
        """To the very end, since an error further down the batch shows only when its turn comes."""
        changed = 0
        while True:
            if cursor.description:
                collector.begin_set(column[0] for column in cursor.description)
                while not collector.has_enough and (rows := cursor.fetchmany(100)):
                    self._deadline.check()
                    collector.add(map(tuple, rows))
            else:
                changed += max(cursor.rowcount, 0)
            if collector.has_enough or not cursor.nextset():
                return changed


def _cancel(cursor: Any) -> None:
    # SQLCancel, for which the driver has no public name. Without it, the query timeout still applies.
    with suppress(Exception):
        cursor.hstmt._cancel()
