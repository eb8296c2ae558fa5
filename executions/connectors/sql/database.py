"""Where a database is and how to log on to it, also as a connection string in ADO.NET's syntax says it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from executions.connectors.sql.keywords import POSTGRES, SQL_SERVER, SQLITE

Mode = Literal["read", "write", "autocommit"]

IN_MEMORY = ":memory:"
_NEED_A_USER = ("SqlPassword", "ActiveDirectoryPassword", "ActiveDirectoryServicePrincipal")
_PAIR = re.compile(
    r"""[\s;]*+(?P<key>[^=;]++)=\s*+(?:"(?P<double>(?>[^"]|"")*+)"\s*+|'(?P<single>(?>[^']|'')*+)'\s*+"""
    r"""|(?!["'])(?P<bare>[^;]*+))(?:;[\s;]*+|\Z)"""
)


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
    keywords: Mapping[str, str] = field(default_factory=dict)
    """What else its connection string says, by the names in keywords.py."""

    @property
    def is_in_memory(self) -> bool:
        return self.provider == "sqlite" and self.name == IN_MEMORY


def read_connection_string(provider: str, text: str) -> Database:
    """Raises ValueError, which never quotes a value, since that may be the password."""
    pairs = _pairs(text.strip())
    if provider == "sqlite":
        return _sqlite(SQLITE.read(pairs))
    if provider == "postgres":
        keywords = POSTGRES.read(pairs)
        return _on_a_server(provider, keywords.pop("SSLMode", "verify-full"), keywords)
    return _sql_server(SQL_SERVER.read(pairs))


def _sqlite(keywords: dict[str, str]) -> Database:
    mode, path = keywords.pop("Mode", ""), keywords.pop("DataSource", "")
    is_read_only = keywords.pop("ReadOnly", "") == "yes" or mode == "ReadOnly"
    if mode == "ReadWrite":
        keywords["FailIfMissing"] = "yes"
    return Database(
        "sqlite", IN_MEMORY if mode == "Memory" else path, is_read_only=is_read_only, keywords=keywords
    )


def _sql_server(keywords: dict[str, str]) -> Database:
    method, integrated = keywords.get("Authentication"), keywords.pop("Trusted_Connection", None)
    needs_user = method in _NEED_A_USER if method else integrated == "no" or "PWD" in keywords
    if integrated == "yes":
        if method:
            raise ValueError("it cannot have both Authentication and Integrated Security")
        keywords |= {"UID": "", "PWD": ""}
    elif needs_user and "UID" not in keywords:
        # Without one the step logs on as the worker, which must not stand in for another account.
        raise ValueError("it needs a User ID, or Integrated Security=true for the worker's own account")
    encrypt = keywords.pop("Encrypt", "yes")
    tls = sql_server_tls(encrypt != "no", keywords.pop("TrustServerCertificate", "") == "yes")
    if encrypt == "strict":
        keywords["Encrypt"] = encrypt
    return _on_a_server("sqlserver", tls, keywords)


def _on_a_server(provider: str, tls: str, keywords: dict[str, str]) -> Database:
    name, host, port, username, password = (
        keywords.pop(key, "") for key in ("Database", "Server", "Port", "UID", "PWD")
    )
    return Database(provider, name, host, _port(port), username, password, tls, keywords=keywords)


def _port(text: str) -> int | None:
    if text and not (text.isascii() and text.isdecimal() and 0 < int(text[:6]) < 65536):
        raise ValueError("its Port must be from 1 to 65535")
    return int(text) if text else None


def sql_server_tls(encrypt: bool, trust_certificate: bool) -> str:
    return "disable" if not encrypt else "require" if trust_certificate else "verify-full"


def _pairs(text: str) -> Mapping[str, str]:
    pairs, position = {}, 0
    while position < len(text):
        match = _PAIR.match(text, position)
        if match is None:
            raise ValueError(
                f"it must be key=value pairs with semicolons, but is not from character {position + 1}"
            )
        quoted = (match["double"] or "").replace('""', '"') or (match["single"] or "").replace("''", "'")
        pairs["".join(match["key"].lower().split())] = quoted or (match["bare"] or "").strip()
        position = match.end()
    return pairs
