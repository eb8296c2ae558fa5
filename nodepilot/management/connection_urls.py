"""Connections for `nodepilot run`, whose throwaway store has none."""

import os
from urllib.parse import parse_qs, unquote, urlsplit

from executions.connectors.policy import is_this_server
from nodepilot.core.errors import Refusal
from workflows.models.connection import Connection

_PROVIDERS = {"postgresql": "postgres", "postgres": "postgres", "sqlserver": "sqlserver"}


def read_named_url(written: str) -> tuple[Connection, str | None]:
    """NAME=URL as an unsaved connection and its password. Errors never quote the URL."""
    name, _, url = written.partition("=")
    if path := url.startswith("sqlite:///") and url.removeprefix("sqlite:///"):
        return Connection(name=name, provider="sqlite", database=os.path.abspath(path)), None
    try:
        parts = urlsplit(url)
        host = parts.hostname or ""
        usual_tls = "disable" if is_this_server(host) else "verify-full"
        connection = Connection(
            name=name,
            provider=_PROVIDERS[parts.scheme],
            host=host,
            port=parts.port,
            database=unquote(parts.path.removeprefix("/")),
            username=unquote(parts.username or ""),
            tls=parse_qs(parts.query).get("sslmode", [usual_tls])[0],
        )
    except (KeyError, ValueError):
        raise Refusal(
            "A connection must look like NAME=postgresql://user@host/name, NAME=sqlserver://user@host/name "
            "or NAME=sqlite:///file."
        ) from None
    return connection, unquote(parts.password or "") or None
