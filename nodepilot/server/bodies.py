"""Receives a request's whole body before the request gets a thread."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from io import BytesIO
from typing import IO

from uvicorn._types import ASGIReceiveCallable

_MIB = 1024 * 1024
MOST_BYTES = 310 * _MIB
"""The largest upload is a SCOrch export of 300 MiB. Each route has a lower limit of its own."""
_MOST_BYTES_IN_MEMORY = 32 * 1024


class TooLarge(Exception):
    pass


class ClientGone(Exception):
    pass


class NoRoom(Exception):
    pass


class Bodies:
    """Large bodies wait in temporary files, which share `room` bytes."""

    def __init__(self, room: int = 1024 * _MIB) -> None:
        self._room = room
        self._sizes: dict[IO[bytes], int] = {}
        self._arriving: list[IO[bytes]] = []

    @asynccontextmanager
    async def received(self, receive: ASGIReceiveCallable) -> AsyncIterator[IO[bytes]]:
        """The body, positioned at its end. Raises ClientGone if the client is gone before that."""
        body: IO[bytes] = BytesIO()
        try:
            has_more = True
            while has_more:
                message = await receive()
                if message["type"] != "http.request":
                    raise ClientGone
                has_more = message["more_body"]
                body = self._with(body, message["body"])
                del message  # or each stalled client would keep its last piece in memory
            if body in self._sizes:
                self._arriving.remove(body)
            yield body
        finally:
            self._discard(body)

    def _with(self, body: IO[bytes], piece: bytes) -> IO[bytes]:
        if body.closed:
            raise NoRoom
        size = body.tell() + len(piece)
        if size > MOST_BYTES:
            raise TooLarge
        if size <= _MOST_BYTES_IN_MEMORY:
            body.write(piece)
            return body
        try:
            if isinstance(body, BytesIO):
                piece, body = body.getvalue() + piece, tempfile.TemporaryFile()  # noqa: SIM115
                self._arriving.append(body)
            self._room -= size - self._sizes.get(body, 0)
            self._sizes[body] = size
            # The oldest give way, or a few slow senders could keep all the room.
            while self._room < 0 and not body.closed:
                self._discard(self._arriving[0])
            if body.closed:
                raise NoRoom
            body.write(piece)
            body.flush()
        except OSError as error:
            self._discard(body)
            raise NoRoom from error
        return body

    def _discard(self, body: IO[bytes]) -> None:
        if body in self._sizes:
            self._room += self._sizes.pop(body)
            if body in self._arriving:
                self._arriving.remove(body)
        # On a full disk, closing fails to write what is buffered.
        with suppress(OSError):
            body.close()
