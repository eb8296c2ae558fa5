"""Where a database is, and how to log on to it."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from executions.connectors.errors import OutboundError
from nodepilot.core.crypto import Undecryptable, unseal

if TYPE_CHECKING:
    from workflows.models.connection import Connection

IN_MEMORY = ":memory:"


@dataclass(frozen=True)
class Database:
    provider: str
    """postgres, sqlserver or sqlite."""
    name: str = ""
    """For SQLite, the path."""
    host: str = ""
    port: int | None = None
    username: str = ""
    password: str = field(default="", repr=False)
    tls: str = "verify-full"
    ca_certificate: str = ""
    is_read_only: bool = False
    may_attach_files: bool = False
    """SQLite's ATTACH and VACUUM INTO reach any file, so they are for those who may run on the server."""

    @classmethod
    def of(cls, connection: "Connection") -> "Database":
        try:
            password = str(unseal(connection.sealed_password)) if connection.sealed_password else ""
        except Undecryptable as error:
            message = (
                f"The password of the connection '{connection}' cannot be decrypted. {error} Enter it again."
            )
            raise OutboundError(message, "invalid") from None
        return cls(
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

    @property
    def is_in_memory(self) -> bool:
        return self.provider == "sqlite" and self.name == IN_MEMORY
