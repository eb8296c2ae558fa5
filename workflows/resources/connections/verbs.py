"""Writing database connections."""

from pathlib import PurePosixPath, PureWindowsPath

from django.core.exceptions import ValidationError
from django.db import transaction

from nodepilot.core.errors import Forbidden, field_refusal
from nodepilot.core.fields import storable
from nodepilot.core.models import User
from workflows.models.connection import Connection
from workflows.models.machine import validate_hostname
from workflows.resources.verbs import (
    kept_secret,
    record_saving,
    require_may_save,
    save_under_its_name,
    sealed_text,
)
from workflows.verbs.saving import require_valid, stored_state

MOST_PASSWORD_CHARACTERS = 4096
_DESTINATION = ("provider", "host", "port", "tls", "ca_certificate")


@transaction.atomic
def save_connection(actor: User | None, connection: Connection, password: str | None) -> None:
    """Save the connection's fields as set on it. None keeps the stored password, and "" removes it."""
    rights = require_may_save(actor, connection)
    _tidy(connection)
    require_valid(connection)
    _check_place(connection)
    stored = stored_state(connection)
    if stored:
        rights.require_use(stored)
    is_file = connection.provider == Connection.Provider.SQLITE
    connection.sealed_password = "" if is_file else _password_to_store(connection, stored, password)
    if not (connection.username and connection.sealed_password) and not rights.may_run_on_server:
        raise Forbidden(
            "A file, or a logon without name and password, is opened as the worker's own account. "
            "That takes the right to run steps on the server itself."
        )
    save_under_its_name(connection)
    detail = f"{connection.provider} {connection.place}" + (", new password" if password else "")
    record_saving(actor, connection, stored, detail)


def _tidy(connection: Connection) -> None:
    for name in ("name", "description", "host", "database", "username", "ca_certificate"):
        setattr(connection, name, getattr(connection, name).strip())
    # A form hides the fields that its provider has no use for.
    if connection.provider == Connection.Provider.SQLITE:
        connection.host, connection.port, connection.username = "", None, ""
    if connection.provider != Connection.Provider.POSTGRES:
        connection.ca_certificate = ""
    if storable(connection.ca_certificate) != connection.ca_certificate:
        raise field_refusal("ca_certificate", "holds a character that cannot be stored.")


def _check_place(connection: Connection) -> None:
    provider, host = connection.provider, connection.host
    if provider == Connection.Provider.SQLITE:
        if not any(kind(connection.database).is_absolute() for kind in (PurePosixPath, PureWindowsPath)):
            raise field_refusal("database", "enter the file's full path.")
        return
    if provider == Connection.Provider.SQLSERVER:
        host = host.partition("\\")[0]
        if connection.tls == Connection.Tls.VERIFY_CA:
            raise field_refusal("tls", "SQL Server cannot check the authority alone.")
    try:
        validate_hostname(host)
    except ValidationError as error:
        raise field_refusal("host", error.messages[0]) from None


def _password_to_store(connection: Connection, stored: Connection | None, password: str | None) -> str:
    if password is not None:
        return sealed_text("password", password, MOST_PASSWORD_CHARACTERS)
    refusal = field_refusal("password", "enter it again, since the server or its TLS changes.")
    return kept_secret(connection, stored, "sealed_password", _DESTINATION, refusal)
