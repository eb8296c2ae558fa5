"""Where a database is and how to log on to it, also as a connection string in ADO.NET's syntax says it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from executions.connectors.sql.sql_server_keywords import read_keywords

Mode = Literal["read", "write", "autocommit"]

IN_MEMORY = ":memory:"
SSL_MODES = {
    "verifyfull": "verify-full",
    "verifyca": "verify-ca",
    "require": "require",
    "prefer": "prefer",
    "allow": "allow",
    "disable": "disable",
}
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
    """For SQL Server, what else its connection string says."""

    @property
    def is_in_memory(self) -> bool:
        return self.provider == "sqlite" and self.name == IN_MEMORY


def read_connection_string(provider: str, text: str) -> Database:
    """Keys that only tune the .NET driver, such as Pooling, have no effect.

    Raises ValueError, which never quotes a value, since that may be the password.
    """
    pairs = _pairs(text.strip())
    if provider == "sqlserver":
        return _sql_server(read_keywords(pairs))

    def first(*keys: str, default: str = "") -> str:
        return next((pairs[key] for key in keys if key in pairs), default)

    if provider == "sqlite":
        mode = first("mode").lower()
        path = IN_MEMORY if mode == "memory" else first("datasource", "filename")
        return Database(provider, path, is_read_only=mode == "readonly")
    host = first("host", "server", "datasource", "address", "addr")
    name = first("database", "initialcatalog", "db")
    username, password = first("username", "userid", "uid", "user"), first("password", "pwd", "psw")
    tls = SSL_MODES.get(first("sslmode", default="verifyfull").lower().replace("-", ""))
    if tls is None:
        raise ValueError("its SSL Mode is not known")
    return Database(provider, name, host, _port(first("port")), username, password, tls)


def _sql_server(keywords: dict[str, str]) -> Database:
    name, host, port, username, password = (
        keywords.pop(key, "") for key in ("Database", "Server", "Port", "UID", "PWD")
    )
    if keywords.pop("Trusted_Connection", "") == "yes":
        username = password = ""
    encrypt = keywords.pop("Encrypt", "yes")
    tls = sql_server_tls(encrypt != "no", keywords.pop("TrustServerCertificate", "") == "yes")
    if encrypt == "strict":
        keywords["Encrypt"] = encrypt
    return Database("sqlserver", name, host, _port(port), username, password, tls, keywords=keywords)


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
