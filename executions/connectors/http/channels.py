"""HTTP connections that are kept for the next call.

Each belongs to one host name, since its certificate was checked for that name alone.
"""

import os
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import httpcore2
import httpx2

from executions.connectors import policy
from executions.connectors.deadline import Deadline
from executions.connectors.errors import OutboundError
from executions.connectors.sockets import CancellableSocket, describe, resolve, tls_context

MOST_IDLE = 100
IDLE_SECONDS = 30.0
_MOST_HELD_BYTES = 8192


@dataclass(frozen=True)
class Route:
    scheme: str
    host: str
    port: int
    proxy: str = field(repr=False)
    is_trusted: bool
    """An administrator set the host that is connected to, such as the system's proxy. It may be loopback."""
    ca_file: str


class Channel(httpcore2.NetworkBackend, httpcore2.NetworkStream):
    """At most one connection. It stands in for httpcore's network layer, to pin addresses and to cancel."""

    def __init__(self, route: Route) -> None:
        self.route = route
        self.deadline = Deadline(0)
        self.idle_since = 0.0
        self.has_heard = False
        """Some byte of the current call's answer has arrived."""
        self.socket = CancellableSocket()
        self._held, self._has_sent = b"", False
        proxy = _read_proxy(route.proxy) if route.proxy else None
        context = tls_context() if route.scheme == "https" or proxy else None
        # The pool only makes the right kind of connection. Its bookkeeping would be wasted on a single one.
        self._pool = httpcore2.ConnectionPool(context, proxy, network_backend=self)
        self._connection: httpcore2.ConnectionInterface | None = None
        self._before_sending: Callable[[], None] | None = None

    @property
    def is_open(self) -> bool:
        return self.socket.address is not None

    def send(self, request: httpcore2.Request, before_sending: Callable[[], None]) -> httpcore2.Response:
        """`before_sending` runs once the connection stands, and its tunnel through a proxy."""
        self.has_heard, self._has_sent, self._before_sending = False, False, before_sending
        try:
            if self._connection and (answer := self._reuse(self._connection, request)):
                return answer
            self.close()
            self._connection = self._pool.create_connection(request.url.origin)
            return self._connection.handle_request(request)
        finally:
            self._before_sending = None

    def _reuse(
        self, connection: httpcore2.ConnectionInterface, request: httpcore2.Request
    ) -> httpcore2.Response | None:
        """None if nothing was sent, since the server has closed it or had sent more than its last answer."""
        try:
            answer = connection.handle_request(request)
            if not self.has_heard:
                raise httpcore2.RemoteProtocolError("The server answered before it was asked.")
        except (httpcore2.ConnectionNotAvailable, httpcore2.RemoteProtocolError):
            if self._has_sent:
                raise
            return None
        return answer

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore2.NetworkStream:
        addresses = resolve(host, self.deadline)
        if not self.route.is_trusted:
            addresses = policy.permitted(host, port, addresses)
        self.socket.connect(host, port, addresses, self.deadline)
        return self

    def check_address(self) -> None:
        """For a connection that is used again."""
        if self.socket.address and not (self.route.proxy or self.route.is_trusted):
            policy.permitted(self.route.host, self.route.port, [self.socket.address])

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.NetworkStream:
        self.socket.start_tls(ssl_context, server_hostname or self.route.host, self.deadline)
        return self

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        ready, held, self._held = self.socket.ready(self.deadline), self._held, b""
        if held:
            self._has_sent = True
            # The server may have answered early, and closed.
            with suppress(ConnectionError, ssl.SSLError):
                ready.sendall(held)
        received = ready.recv(max_bytes)
        self.has_heard |= bool(received)
        return received

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        """A small request goes out in one piece when its answer is read, which saves both sides a wake-up."""
        if self._before_sending and buffer and not buffer.startswith(b"CONNECT "):
            announce, self._before_sending = self._before_sending, None
            announce()
        if len(self._held) + len(buffer) <= _MOST_HELD_BYTES:
            self._held += buffer
            return
        pieces, self._held, self._has_sent = (self._held, buffer), b"", True
        try:
            for piece in filter(None, pieces):
                self.socket.ready(self.deadline).sendall(piece)
        except (ConnectionError, ssl.SSLError) as error:
            # httpcore then looks for an early answer, such as a 413.
            raise httpcore2.WriteError(describe(error)) from None

    def get_extra_info(self, info: str) -> Any:
        return self.socket.is_readable() if info == "is_readable" else None

    def close(self) -> None:
        self._held, self._connection = b"", None
        self.socket.close()


_idle: list[Channel] = []
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


@contextmanager
def channel_for(route: Route, deadline: Deadline, idle_seconds: float) -> Iterator[Channel]:
    """One that has been idle for at most `idle_seconds`, or a new one."""
    channel = _take(route, idle_seconds) or Channel(route)
    channel.deadline = deadline
    try:
        channel.check_address()
        with deadline.stop.calling(channel.socket.cancel):
            yield channel
    except BaseException:
        channel.close()
        raise
    if channel.is_open and not deadline.stop.requested:
        channel.idle_since = time.monotonic()
        with _lock:
            _idle.append(channel)
    else:
        channel.close()


def _take(route: Route, idle_seconds: float) -> Channel | None:
    now = time.monotonic()
    with _lock:
        while _idle and (len(_idle) > MOST_IDLE or now - _idle[0].idle_since > IDLE_SECONDS):
            _idle.pop(0).close()
        for channel in reversed(_idle):
            if channel.route == route and now - channel.idle_since < idle_seconds:
                _idle.remove(channel)
                return channel
    return None


def _read_proxy(address: str) -> httpcore2.Proxy:
    try:
        url = httpx2.URL(address)
    except (httpx2.InvalidURL, UnicodeError):
        url = httpx2.URL()
    if url.scheme != "http" or not url.raw_host or (url.port or 0) > 65535:
        raise OutboundError("The proxy's address must look like http://host:port.", "invalid")
    login = (url.username.encode(), url.password.encode()) if url.username else None
    return httpcore2.Proxy(httpcore2.URL(scheme="http", host=url.raw_host, port=url.port, target="/"), login)
