"""Database outages: telling one from a statement that will never be accepted, and not causing one."""

import sys

from django.db import InterfaceError, OperationalError
from django.db.backends.base.base import BaseDatabaseWrapper
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views import defaults

# PostgreSQL ends a session that idled in a transaction with a code from its "internal error" family.
_IDLE_IN_TRANSACTION = "25P03"
# Asking again cannot help when a statement is over one of the database's own limits.
_PROGRAM_LIMITS = "54"
_DISK_FULL = "53100"


def end_idle_transactions(connection: BaseDatabaseWrapper, seconds: int) -> None:
    """A process that freezes in a transaction must not keep its row locks, for which others would wait."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SET idle_in_transaction_session_timeout = {seconds * 1000:d}")


def is_disk_full(error: BaseException) -> bool:
    """It counts as an outage too: nothing is half written, and all goes on once there is room."""
    cause = error.__cause__
    return (
        getattr(cause, "sqlstate", None) == _DISK_FULL
        or getattr(cause, "sqlite_errorname", "") == "SQLITE_FULL"
    )


def is_outage(error: BaseException) -> bool:
    state = getattr(error.__cause__, "sqlstate", None) or ""
    if isinstance(error, OperationalError | InterfaceError):
        return not state.startswith(_PROGRAM_LIMITS)
    return state == _IDLE_IN_TRANSACTION


def outage_message(error: BaseException) -> str:
    """For any caller. The error itself names hosts and users, so it only goes to the log."""
    if is_disk_full(error):
        return "The database's disk is full, so nothing was changed. Make room, then try again."
    return "The database is unavailable. Try again in a moment."


def server_error(request: HttpRequest) -> HttpResponse:
    """The page for a request that failed. Django calls it while it handles the exception."""
    error = sys.exception()
    if error and is_outage(error):
        page = render_to_string("503.html", {"message": outage_message(error)})
        return HttpResponse(page, status=503, headers={"Cache-Control": "no-store"})
    return defaults.server_error(request)
