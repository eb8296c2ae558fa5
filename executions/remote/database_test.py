"""The "Test" button of a stored connection."""

from dataclasses import dataclass

from executions.connectors.errors import OutboundError
from executions.connectors.sql.querying import run_query
from executions.remote.databases import stored_database
from nodepilot.core import audit
from nodepilot.core.models import User
from nodepilot.core.redaction import Redactor
from workflows.models.connection import Connection
from workflows.rights import Rights

TIME_LIMIT_SECONDS = 15
_VERSION_QUERIES = {
    "postgres": "SELECT 'PostgreSQL ' || current_setting('server_version')",
    # Reading the schema proves that the file is a database.
    "sqlite": "SELECT 'SQLite ' || sqlite_version(), count(*) FROM sqlite_master",
    "sqlserver": "SELECT CONCAT('SQL Server ', CAST(SERVERPROPERTY('ProductVersion') AS nvarchar(50)))",
}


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
