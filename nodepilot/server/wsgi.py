"""The WSGI application, and what it needs under Granian."""

import os
from collections.abc import Iterable
from typing import IO, Any
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.wsgi import get_wsgi_application
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

from nodepilot.core.outages import end_idle_transactions
from nodepilot.server.process import frozen_from_gc

_IDLE_TRANSACTION_SECONDS = 30
"""Longer than a lease, because a request that is cut off is not repeated."""


@receiver(connection_created)
def _limit_connection(connection: BaseDatabaseWrapper, **_: Any) -> None:
    end_idle_transactions(connection, _IDLE_TRANSACTION_SECONDS)


os.environ.setdefault("DJANGO_SETTINGS_MODULE", "nodepilot.settings")
with frozen_from_gc():
    application = get_wsgi_application()


def application_for_granian(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    """Tells a client when its connection will not take another request.

    Granian drops a connection whose request body was left unread, as after a 401, but does not say so.
    A client that keeps connections open would send its next request into it, and lose that request.
    """
    declared = environ.get("CONTENT_LENGTH") or "0"
    is_chunked = "HTTP_TRANSFER_ENCODING" in environ
    if declared == "0" and not is_chunked:
        return application(environ, start_response)
    length = int(declared) if declared.isdecimal() and not is_chunked else None
    body = environ["wsgi.input"] = _Body(environ["wsgi.input"], length)

    def start(status: str, headers: list[tuple[str, str]], *rest: Any) -> Any:
        closing = [] if body.is_read else [("Connection", "close")]
        return start_response(status, [*headers, *closing], *rest)

    return application(environ, start)


class _Body:
    """The part of `wsgi.input` that Django uses. Without a length, an empty read shows its end."""

    def __init__(self, stream: IO[bytes], length: int | None) -> None:
        self._stream, self._length, self._count = stream, length, 0
        self.is_read = False

    def read(self, *size: int) -> bytes:
        return self._counted(self._stream.read(*size))

    def readline(self, *size: int) -> bytes:
        return self._counted(self._stream.readline(*size))

    def _counted(self, chunk: bytes) -> bytes:
        self._count += len(chunk)
        self.is_read = not chunk if self._length is None else self._count >= self._length
        return chunk
