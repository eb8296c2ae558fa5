"""Writing MCP servers. Approving a tool means asking the server, so that is in executions/agents."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import PurePosixPath, PureWindowsPath

from django.db import IntegrityError, transaction
from django.utils import timezone

from nodepilot.core.crypto import seal
from nodepilot.core.errors import Conflict, Refusal, field_refusal
from nodepilot.core.fields import storable
from nodepilot.core.models import User
from workflows.definition.web import flaw_in_url
from workflows.models.mcp_server import McpServer, Transport
from workflows.resources.verbs import kept_secret, record_saving, require_may_save
from workflows.verbs.saving import require_valid, stored_state

MOST_ARGUMENTS = MOST_SECRETS = 100
MOST_CHARACTERS = 16_384
_DESTINATION = ("transport", "command", "arguments", "endpoint")
_STALE = "Somebody has changed this MCP server since you read it. Read it again, then repeat your change."


@transaction.atomic
def save_server(
    actor: User | None, server: McpServer, secrets: Mapping[str, str] | None, read_at: datetime | None = None
) -> None:
    """Save the server's fields as set on it, which voids its approvals. None keeps the stored secrets.

    `read_at` is the `updated_at` that the change was made from.
    """
    require_may_save(actor, server)
    stored = stored_state(server)
    if stored and stored.updated_at != read_at:
        raise Conflict(_STALE)
    _settle_destination(server)
    require_valid(server)
    server.sealed_secrets = _secrets_to_store(server, stored, secrets)
    server.updated_at = _later_than(stored.updated_at if stored else None)
    try:
        server.save(force_insert=not stored)
    except IntegrityError:
        raise Conflict(_STALE) from None
    notes = [server.transport, "enabled" if server.is_enabled else "disabled"]
    if secrets is not None:
        notes.append("new secrets" if secrets else "no secrets")
    record_saving(actor, server, stored, ", ".join(notes))


def _settle_destination(server: McpServer) -> None:
    """Checks the fields of its transport, and empties those of the other."""
    if server.transport == Transport.HTTP:
        server.command, server.arguments = "", []
        if flaw := flaw_in_url(server.endpoint):
            raise field_refusal("endpoint", flaw)
        return
    server.endpoint = ""
    # Either kind, since a worker may run on another system than the web server.
    if not (PurePosixPath(server.command).is_absolute() or PureWindowsPath(server.command).is_absolute()):
        raise field_refusal("command", "must be the program's absolute path, without quotes.")
    if len(server.arguments) > MOST_ARGUMENTS or not all(map(_is_passable, server.arguments)):
        raise field_refusal(
            "arguments", f"at most {MOST_ARGUMENTS}, each up to {MOST_CHARACTERS:,} characters and no NUL."
        )


def _secrets_to_store(server: McpServer, stored: McpServer | None, secrets: Mapping[str, str] | None) -> str:
    if secrets is None:
        refusal = _bad_secrets("enter them again or remove them, since the destination changes.")
        return kept_secret(server, stored, "sealed_secrets", _DESTINATION, refusal)
    if len(secrets) > MOST_SECRETS:
        raise _bad_secrets(f"over the limit of {MOST_SECRETS}.")
    is_http = server.transport == Transport.HTTP
    kind, pattern = ("header", r"[\w-]{1,200}") if is_http else ("environment variable", r"(?!\d)\w{1,200}")
    for number, (name, value) in enumerate(secrets.items(), 1):
        # By number, since a mistyped name may hold the secret.
        if not re.fullmatch(pattern, name, re.ASCII):
            raise _bad_secrets(f"the name of number {number} is not a valid {kind} name.")
        fits_header = value.isascii() and value.isprintable() and value == value.strip()
        if not _is_passable(value) or (is_http and not fits_header):
            raise _bad_secrets(f"the value of {name} is too long, or holds a character that no {kind} can.")
    return seal(dict(secrets)) if secrets else ""


def _bad_secrets(message: str) -> Refusal:
    return field_refusal("secrets", message)


def _is_passable(text: str) -> bool:
    return len(text) <= MOST_CHARACTERS and storable(text) == text


def _later_than(last: datetime | None) -> datetime:
    """In whole milliseconds, which every client can send back unchanged."""
    now = max(timezone.now(), last + timedelta(milliseconds=1)) if last else timezone.now()
    return now.replace(microsecond=now.microsecond // 1000 * 1000)
