"""The settings by which a node says which database it means, and the rules for those that it spells out."""

from dataclasses import replace
from typing import Annotated, Literal

from django.conf import settings
from pydantic import Field, field_validator

from executions.connectors.errors import OutboundError
from executions.connectors.policy import is_this_server
from executions.connectors.queries.errors import QueryError
from executions.connectors.queries.sources import File
from executions.connectors.sql.database import IN_MEMORY, Database, read_connection_string, sql_server_tls
from executions.connectors.sql.keywords import SSL_MODES
from workflows.definition.config import Settings
from workflows.definition.hints import Pick, When, Widget

_INLINE = When("connectionRef", "")
_POSTGRES, _SQL_SERVER = When("provider", "postgres"), When("provider", "sqlserver")
_SERVERS = When("provider", "postgres", "sqlserver")


class DatabaseSettings(Settings):
    """The first form that is present wins: `connectionRef`, the fields, or `connectionString`."""

    connection_ref: Annotated[str, Pick("connection")] = Field(
        default="",
        description="The name of a stored connection. With it, no other connection setting is read.",
    )
    provider: Annotated[Literal["sqlserver", "sqlite", "postgres"], _INLINE] = Field(
        default="sqlserver", description="The kind of database."
    )
    data_source: Annotated[str, _INLINE, When("provider", "sqlite")] = Field(
        default="", description="SQLite: a file on the server, or `:memory:`."
    )
    server: Annotated[str, _INLINE, _SQL_SERVER] = Field(
        default="", description="SQL Server: `host`, `host\\instance` or `host,port`."
    )
    host: Annotated[str, _INLINE, _POSTGRES] = Field(default="", description="PostgreSQL: the host.")
    port: Annotated[int, _INLINE, _POSTGRES] = Field(
        default=5432, ge=1, le=65535, description="PostgreSQL: the port."
    )
    database: Annotated[str, _INLINE, _SERVERS] = Field(default="", description="The database's name.")
    authentication: Annotated[Literal["integrated", "sql"], _INLINE, _SQL_SERVER] = Field(
        default="integrated", description="SQL Server: as the worker's account, or with name and password."
    )
    username: Annotated[str, _INLINE, _SERVERS] = Field(
        default="", description="Refused unless NODEPILOT_SQL_ALLOW_INLINE is on."
    )
    password: Annotated[str, _INLINE, _SERVERS, Widget("secret")] = Field(
        default="", description="Refused unless NODEPILOT_SQL_ALLOW_INLINE is on."
    )
    encrypt: Annotated[bool, _INLINE, _SQL_SERVER] = Field(default=True, description="SQL Server: use TLS.")
    trust_server_certificate: Annotated[bool, _INLINE, _SQL_SERVER] = Field(
        default=False, description="SQL Server: accept any certificate."
    )
    ssl_mode: Annotated[
        Literal["VerifyFull", "VerifyCA", "Require", "Prefer", "Allow", "Disable"], _INLINE, _POSTGRES
    ] = Field(
        default="VerifyFull",
        description="PostgreSQL: a mode weaker than `VerifyFull` works only with a loopback host.",
    )
    connection_string: Annotated[str, _INLINE, Widget("secret")] = Field(
        default="", description="In ADO.NET's syntax. Refused unless NODEPILOT_SQL_ALLOW_INLINE is on."
    )

    @field_validator("provider", mode="before")
    @classmethod
    def _by_any_name(cls, provider: object) -> object:
        return "postgres" if str(provider).strip().lower() in ("postgresql", "npgsql") else provider

    def spelled_out(self) -> Database:
        """Raises OutboundError. Unless it is in memory, using it takes the right to run on the server."""
        database = self._from_fields()
        if not settings.NODEPILOT_SQL_ALLOW_INLINE and (
            (database.username or database.password) if database else self.connection_string
        ):
            raise _refused(
                f"{'A user name and password' if database else 'A connection string'} in a workflow is "
                "refused. Name a stored connection in connectionRef, or turn on NODEPILOT_SQL_ALLOW_INLINE."
            )
        try:
            database = database or read_connection_string(self.provider, self.connection_string)
        except ValueError as error:
            raise _refused(f"The connection string cannot be read: {error}.") from None
        if not (database.name if self.provider == "sqlite" else database.host):
            raise _refused(f"No database is named. Set connectionRef, or {_MAIN_KEY[self.provider]}.")
        if (
            self.provider == "postgres"
            and database.tls != "verify-full"
            and not is_this_server(database.host)
        ):
            raise _refused("An sslMode weaker than VerifyFull is only for loopback, or a stored connection.")
        if self.provider == "sqlite" and database.name != IN_MEMORY:
            try:
                path = File.at(database.name, settings.NODEPILOT_FILE_ROOTS).path
            except QueryError as error:
                raise _refused(f"The database's path is refused: {error}") from None
            return replace(database, name=str(path), may_attach_files=True)
        return database

    def _from_fields(self) -> Database | None:
        if self.provider == "sqlite":
            return Database("sqlite", self.data_source.strip()) if self.data_source.strip() else None
        if self.provider == "postgres":
            host, port, tls = self.host.strip(), self.port, SSL_MODES[self.ssl_mode.lower()]
        else:
            host, port, tls = (
                self.server.strip(),
                None,
                sql_server_tls(self.encrypt, self.trust_server_certificate),
            )
        is_integrated = self.provider == "sqlserver" and self.authentication == "integrated"
        if host and self.provider == "sqlserver" and not (is_integrated or self.username):
            raise _refused("With the authentication 'sql', a username is needed.")
        username, password = ("", "") if is_integrated else (self.username, self.password)
        return Database(self.provider, self.database, host, port, username, password, tls) if host else None


_MAIN_KEY = {"sqlite": "dataSource", "postgres": "host", "sqlserver": "server"}


def _refused(message: str) -> OutboundError:
    return OutboundError(message, "invalid")
