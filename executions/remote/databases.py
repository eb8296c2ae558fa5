"""Which database a node means, the right that this takes, and the test of a stored connection."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from executions.activities.contract import StepContext
from executions.connectors.errors import OutboundError
from executions.connectors.sql.database import Database
from executions.connectors.sql.querying import run_query
from executions.remote.database_settings import DatabaseSettings
from nodepilot.core import audit
from nodepilot.core.crypto import Undecryptable, unseal
from nodepilot.core.models import User
from nodepilot.core.redaction import Redactor
from workflows.definition.catalog import Need
from workflows.definition.config import without_blanks
from workflows.definition.graph import Node
from workflows.definition.problems import shorten
from workflows.definition.values import to_text
from workflows.models.connection import Connection
from workflows.rights import Rights
from workflows.uses import Use

TIME_LIMIT_SECONDS = 15
_VERSION_QUERIES = {
    "postgres": "SELECT 'PostgreSQL ' || current_setting('server_version')",
    # Reading the schema proves that the file is a database.
    "sqlite": "SELECT 'SQLite ' || sqlite_version(), count(*) FROM sqlite_master",
    "sqlserver": "SELECT CONCAT('SQL Server ', CAST(SERVERPROPERTY('ProductVersion') AS nvarchar(50)))",
}


def server_needs(node: Node) -> Iterator[Need]:
    """Any database that is spelled out could be opened with the worker's own account, files or sockets."""
    if to_text(node.config.get("connectionRef")).strip():
        return
    # What cannot be judged now, because it is templated or refused, is judged in the run.
    with suppress(ValidationError, OutboundError):
        written = DatabaseSettings.model_validate(without_blanks(DatabaseSettings, node.config))
        if not written.spelled_out().is_in_memory:
            yield Need("target", "")


def stored_database(connection: Connection) -> Database:
    try:
        password = str(unseal(connection.sealed_password)) if connection.sealed_password else ""
    except Undecryptable as error:
        message = (
            f"The password of the connection '{connection}' cannot be decrypted. {error} Enter it again."
        )
        raise OutboundError(message, "invalid") from None
    return Database(
        connection.provider,
        connection.database,
        connection.host,
        connection.port,
        connection.username,
        password,
        connection.tls,
        connection.ca_certificate,
        connection.is_read_only,
    )


def database_for(config: DatabaseSettings, step: StepContext) -> Database:
    """Raises OutboundError, or fails the step if the run may not use it."""
    if name := config.connection_ref.strip():
        connection = step.query(lambda: Connection.objects.named(name))
        if connection is None:
            raise OutboundError(f"There is no connection called '{shorten(name)}'.", "invalid")
        step.require_right(Use(connection), name)
        database = stored_database(connection)
    else:
        database = config.spelled_out()
        if not database.is_in_memory:
            step.require_right(Use(None))
    if database.password:
        step.hide(database.password)
    return database


@dataclass(frozen=True)
class DatabaseTest:
    version: str = ""
    error: str = ""

    @property
    def success(self) -> bool:
        return not self.error


def try_database(actor: User | None, connection: Connection) -> DatabaseTest:
    """Logs on from this process and asks for the version. It changes nothing, and creates no file."""
    Rights(actor).require_use(connection)
    redactor = Redactor()
    try:
        database = stored_database(connection)
        redactor = Redactor([database.password])
        query = _VERSION_QUERIES[database.provider]
        test = DatabaseTest(run_query(database, query, read_only=True, seconds=TIME_LIMIT_SECONDS).first_cell)
    except OutboundError as error:
        test = DatabaseTest(error=redactor.mask(str(error)))
    audit.record(actor, "connection.test", connection, test.error or test.version)
    return test
