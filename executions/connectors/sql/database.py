"""Where a database is, and how to log on to it."""

from dataclasses import dataclass, field
from typing import Literal

Mode = Literal["read", "write", "autocommit"]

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

    @property
    def is_in_memory(self) -> bool:
        return self.provider == "sqlite" and self.name == IN_MEMORY
