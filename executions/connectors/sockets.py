"""The socket of every outbound call: DNS, TCP and TLS, each with its own error and under a deadline."""

import os
import selectors
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, Literal

from executions.connectors.deadline import CHECK_SECONDS, Deadline
from executions.connectors.errors import OutboundError
from executions.connectors.policy import Address, literal
from nodepilot.core import trust

CONNECT_SECONDS = 10


class ConnectError(OutboundError):
    """No connection came about. A caller that knows more may put its own advice after `finding`."""

    def __init__(self, finding: str, stage: Literal["dns", "port", "tls", "certificate"]) -> None:
        if stage == "certificate":
            super().__init__(f"{finding} An authority of your own goes in NODEPILOT_CA_FILE.", "invalid")
        else:
            super().__init__(finding, "unreachable")
        self.finding, self.stage = finding, stage


class CancellableSocket:
    """One TCP connection at a time. Another thread may cancel it, which ends its reads and writes."""

    def __init__(self) -> None:
        self.address: Address | None = None
        self._is_cancelled = False
        self._socket: socket.socket | None = None

    def connect(
        self,
        host: str,
        port: int,
        addresses: Sequence[Address],
        deadline: Deadline,
        seconds: float = CONNECT_SECONDS,
    ) -> None:
        """Connects to the first of the host's addresses that answers within `seconds`."""
        failure: OSError = TimeoutError()
        for tried, address in enumerate(addresses):
            # A dead IPv6 address must leave time for the IPv4 one behind it.
            share = deadline.seconds_left / (len(addresses) - tried)
            try:
                self._hold(_connect(address, port, Deadline(min(seconds, share), deadline.stop)), deadline)
            except OSError as error:
                failure = error
            else:
                self.address = address
                return
        raise ConnectError(f"Port {port} on {host} cannot be reached ({describe(failure)}).", "port")

    def start_tls(self, context: ssl.SSLContext, host: str, deadline: Deadline) -> None:
        try:
            secure = context.wrap_socket(
                self.ready(deadline), server_hostname=host.rstrip("."), do_handshake_on_connect=False
            )
            self._hold(secure, deadline)
            secure.do_handshake()
        except ssl.SSLCertVerificationError as error:
            why = getattr(error, "verify_message", None) or describe(error)
            finding = f"The certificate of {host} was not accepted ({why.rstrip('.')})."
            raise ConnectError(finding, "certificate") from error
        except OSError as error:
            deadline.stop.check()
            reason = "no answer in time" if deadline.is_over else describe(error)
            raise ConnectError(f"TLS with {host} failed ({reason}).", "tls") from error

    def ready(self, deadline: Deadline) -> socket.socket:
        """The socket itself, which times out at the deadline. Raises Stopped or OSError."""
        deadline.check()
        if self._socket is None:
            raise ConnectionError("the connection is closed")
        self._socket.settimeout(deadline.timeout)
        return self._socket

    def is_readable(self) -> bool:
        """On an idle connection, this means that one side has closed it."""
        descriptor = self._socket.fileno() if self._socket else -1
        return descriptor < 0 or is_ready(descriptor, selectors.EVENT_READ, 0)

    def cancel(self) -> None:
        self._is_cancelled = True
        if held := self._socket:
            with suppress(OSError):
                # A TLS socket's own method would take its state away from under the thread that waits.
                socket.socket.shutdown(held, socket.SHUT_RDWR)

    def close(self) -> None:
        if held := self._socket:
            self._socket = self.address = None
            held.close()

    def _hold(self, held: socket.socket, deadline: Deadline) -> None:
        self._socket = held
        held.settimeout(deadline.timeout)
        if self._is_cancelled:  # While there was no socket to cancel.
            self.cancel()


def resolve(host: str, deadline: Deadline) -> list[Address]:
    if address := literal(host):
        return [address]
    try:
        # The resolver takes no timeout and cannot be interrupted.
        found: Any = deadline.wait_for(lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    except (OSError, ValueError) as error:
        raise ConnectError(f"The name {host} could not be resolved ({describe(error)}).", "dns") from error
    # A link-local IPv6 address is of no use without its zone.
    texts = (f"{at[0]}%{at[3]}" if len(at) > 3 and at[3] else at[0] for *_, at in found)
    return list(dict.fromkeys(map(ip_address, texts)))


def _connect(address: Address, port: int, deadline: Deadline) -> socket.socket:
    target: Any = (str(address), port)
    if getattr(address, "scope_id", None):
        target = socket.getaddrinfo(*target)[0][4]  # `connect` takes a zone only as a number of its own.
    attempt = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
    try:
        attempt.setblocking(False)
        with suppress(BlockingIOError):
            attempt.connect(target)
        while not is_ready(attempt.fileno(), selectors.EVENT_WRITE, CHECK_SECONDS):
            deadline.check()
        if code := attempt.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(code, os.strerror(code))
        attempt.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    except BaseException:
        attempt.close()
        raise
    return attempt


def tls_context() -> ssl.SSLContext:
    """Ask again for each connection."""
    try:
        return trust.context_for_a_connection()
    except OSError as error:
        raise unreadable_authorities(error) from None


def unreadable_authorities(error: OSError) -> OutboundError:
    return OutboundError(f"NODEPILOT_CA_FILE cannot be read ({describe(error)}).", "invalid")


def is_ready(descriptor: int, events: int, seconds: float) -> bool:
    # select() fails on descriptors over 1023, and epoll would take one more of them.
    with getattr(selectors, "PollSelector", selectors.SelectSelector)() as selector:
        selector.register(descriptor, events)
        return bool(selector.select(seconds))


def describe(error: BaseException) -> str:
    """A network error in a few words, without its numbers."""
    if isinstance(error, ssl.SSLError) and (reason := getattr(error, "reason", None)):
        return str(reason).replace("_", " ").lower()
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
