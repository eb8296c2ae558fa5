"""uvicorn's HTTP connection, with limits on how long and how much a client can hold."""

import asyncio
import heapq
import logging
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote_from_bytes

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

logger = logging.getLogger(__name__)

_MOST_HEAD_BYTES = 64 * 1024
_MOST_HEADERS = 100
_MOST_PIPELINED = 16
_LEAST_BODY_BYTES_PER_SECOND = 1024
_ASCII = bytes(range(128))


@dataclass(frozen=True)
class Limits:
    connections: int
    client_seconds: float = 30
    """For the head of the next request, for a pause in its body, and for taking one piece of its answer."""


class Connection(HttpToolsProtocol):
    """uvicorn alone limits only the silence after an answer."""

    drop_at: float

    def __init__(self, limits: Limits, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._limits = limits
        self._current: RequestResponseCycle | None = None
        self._head_bytes = 0
        self._is_between_requests = True
        self._restart_clock()

    @property
    def waits_for_client(self) -> bool:
        current = self._current
        return current is None or current.response_complete or current.more_body or self.flow.write_paused

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # So that any byte which the client does not take pauses the writing.
        transport.set_write_buffer_limits(0)
        if len(self.connections) > self._limits.connections:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        # uvicorn tells the last request that came, which may still wait behind the current one.
        self.cycle = self._current or self.cycle
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._head_bytes += len(data)
        if self._is_between_requests and not data.isascii():
            # Some clients, such as curl, leave bytes in an address that they should have escaped.
            line, end, rest = data.partition(b"\n")
            data = quote_from_bytes(line, _ASCII).encode() + end + rest
        try:
            try:
                self.parser.feed_data(data)
            except HttpParserUpgrade as upgrade:
                self._decline_upgrade(data[upgrade.args[0] :])
            self._check_head()
        except (HttpParserError, HttpParserUpgrade, OverflowError):
            self.send_400_response("The request is not valid HTTP, or its headers are too many or too long.")

    def on_message_begin(self) -> None:
        self._is_between_requests = False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        self._check_head()
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            # Trailers would be added to the request's headers, past the proxy that vouches for those.
            self.headers = []

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if not self.cycle.response_complete:
            earned = self.drop_at + len(body) / _LEAST_BODY_BYTES_PER_SECOND
            self.drop_at = min(earned, time.monotonic() + self._limits.client_seconds)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._is_between_requests = True
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._restart_clock()
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._restart_clock()
        super().pause_writing()

    def drop(self) -> None:
        self.connections.discard(self)
        # Closing would wait until the client has read everything.
        self.transport.abort()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._current = cycle
        self._restart_clock()
        super()._start_asgi_task(cycle, app)

    def _restart_clock(self) -> None:
        self.drop_at = time.monotonic() + self._limits.client_seconds

    def _check_head(self) -> None:
        if (
            self._head_bytes > _MOST_HEAD_BYTES
            or len(self.headers or ()) > _MOST_HEADERS
            or len(self.pipeline) > _MOST_PIPELINED
        ):
            raise OverflowError

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java offers HTTP/2 with every request, and the parser then skips the body. So it starts again."""
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
        lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = HttpRequestParser(self)
        self.parser.feed_data(b"\r\n".join([*lines, b"", rest]))

    def _make_room(self) -> None:
        """Those go that have kept the server waiting longest, and many at once, since finding them costs."""
        waiting = [each for each in _ours(self.connections) if each.waits_for_client]
        stalest = heapq.nsmallest(self._limits.connections // 16 + 1, waiting, lambda each: each.drop_at)
        logger.warning(
            "The web server has its limit of %d connections, and closes %d idle or slow ones.",
            self._limits.connections,
            len(stalest),
        )
        for each in stalest:
            each.drop()


def drop_overdue(connections: Collection[object], now: float) -> None:
    for each in _ours(connections):
        if each.drop_at < now and each.waits_for_client:
            each.drop()


def _ours(connections: Collection[object]) -> list[Connection]:
    return [each for each in connections if isinstance(each, Connection)]
