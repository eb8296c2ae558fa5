"""The socket to a machine: DNS, TCP and TLS, each with its own error, and all under a deadline."""

import re
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from executions.connectors.sockets import GLANCE_SECONDS, connect, describe, shut_down
from executions.connectors.stopping import StopToken
from executions.connectors.transport import TransportError

CONNECT_SECONDS = 5.0
_USUAL_DELAY_SECONDS = 0.02
_NAME_OR_ADDRESS = re.compile(r"[\w.:%-]+")

_Address = tuple[socket.AddressFamily, socket.SocketKind, int, str, Any]


@lru_cache(maxsize=64)
def tls_context(ca_pem: str, check_certificate: bool) -> ssl.SSLContext:
    """Trusts `ca_pem` alone if there is one, else the system's authorities, which are slow to load."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Lets an issuing CA, or the machine's own certificate, be trusted without the root above it.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not check_certificate:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif not ca_pem.strip():
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=ca_pem.encode("ascii", "ignore").decode())
        except (ssl.SSLError, ValueError) as error:
            raise TransportError(
                "The machine's CA certificate is not a certificate in PEM format.", "tls", permanent=True
            ) from error
    return context


class Line:
    """Holds one socket at a time. Use it inside `limit`."""

    def __init__(self, hostname: str, port: int, tls: ssl.SSLContext | None) -> None:
        if not _NAME_OR_ADDRESS.fullmatch(hostname):
            raise TransportError(
                f"{hostname[:100]!r} is not a host name or an address.", "dns", permanent=True
            )
        self.hostname = hostname
        self.port = port
        self.was_cut = False
        self._tls = tls
        self._socket: socket.socket | None = None
        self._addresses: list[_Address] = []
        self._deadline = 0.0
        self._stop = StopToken()

    @contextmanager
    def limit(self, seconds: float, stop: StopToken, grace: float = 0, overtime: float = 0) -> Iterator[None]:
        """Cuts the line after `seconds`, or `grace` seconds after a stop.

        Up to `overtime` is added for the time in which this process did not get to run, which is not the
        host's fault. A socket's own timeout starts anew with every byte, and knows nothing of stops.
        """
        began = time.monotonic()
        self._deadline, self._stop = began + seconds, stop
        ended = threading.Event()

        def cut_when_due() -> None:
            now = began
            while now < self._deadline:
                due = min(now + GLANCE_SECONDS, self._deadline) if overtime else self._deadline
                if ended.wait(due - time.monotonic()):
                    return
                now = time.monotonic()
                if now - due > _USUAL_DELAY_SECONDS:
                    self._deadline = min(self._deadline + now - due, began + seconds + overtime)
            if not ended.is_set():
                self._cut()

        def cut_after_grace() -> None:
            if not ended.wait(grace):
                self._cut()

        _in_background(cut_when_due)
        try:
            with stop.calling(lambda: _in_background(cut_after_grace)):
                yield
        finally:
            ended.set()

    def open(self) -> socket.socket:
        self._addresses = self._addresses or self._resolve()
        self._socket = self._connect()
        # Only a backstop. The cut comes first, so that errors can tell lateness by `was_cut`.
        self._socket.settimeout(max(self._seconds_left(), 0) + 2)
        if self._tls:
            self._secure(self._socket, self._tls)
        if self.was_cut:  # While there was no socket to cut.
            self._cut()
        return self._socket

    def close(self) -> None:
        if self._socket:
            self._socket.close()

    def _cut(self) -> None:
        self.was_cut = True
        if self._socket:
            shut_down(self._socket)

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _resolve(self) -> list[_Address]:
        answer: Future[list[_Address]] = Future()

        def ask() -> None:
            try:
                answer.set_result(list(socket.getaddrinfo(self.hostname, self.port, type=socket.SOCK_STREAM)))
            except (OSError, ValueError) as error:
                answer.set_exception(error)

        # The resolver takes no timeout and cannot be interrupted.
        _in_background(ask)
        while not wait([answer], GLANCE_SECONDS).done:
            self._stop.check()
            if self._seconds_left() <= 0:
                raise TransportError(f"DNS did not answer in time for the name {self.hostname}.", "dns")
        if error := answer.exception():
            raise TransportError(
                f"The name {self.hostname} could not be resolved ({describe(error)}). "
                "Check its spelling, and this server's DNS.",
                "dns",
            ) from error
        return answer.result()

    def _connect(self) -> socket.socket:
        failure: OSError = TimeoutError()
        for tried, address in enumerate(self._addresses):
            # A dead IPv6 address must leave time for the IPv4 one behind it.
            share = self._seconds_left() / (len(self._addresses) - tried)
            family, *_, target = address
            try:
                connected = connect(family, target, min(CONNECT_SECONDS, share), self._stop.check)
            except OSError as error:
                failure = error
            else:
                self._addresses = [address]
                return connected
        raise TransportError(
            f"Port {self.port} on {self.hostname} cannot be reached ({describe(failure)}). "
            "Check that the machine is up, that WinRM listens there, and the firewall.",
            "port",
        ) from failure

    def _secure(self, plain: socket.socket, tls: ssl.SSLContext) -> None:
        try:
            self._socket = secure = tls.wrap_socket(
                plain, server_hostname=self.hostname.rstrip("."), do_handshake_on_connect=False
            )
            secure.do_handshake()
        except ssl.SSLCertVerificationError as error:
            raise TransportError(
                f"The certificate of {self.hostname} was not accepted ({error.verify_message.rstrip('.')}). "
                "Use the name that is in the certificate, and give the machine the certificate of its CA.",
                "tls",
                permanent=True,
            ) from error
        except OSError as error:
            self._stop.check()
            finding = "no answer in time" if self.was_cut else describe(error)
            disagrees = type(error) is ssl.SSLError and not self.was_cut
            raise TransportError(
                f"TLS with {self.hostname} failed ({finding}). "
                f"Check that port {self.port} is WinRM's HTTPS port, which is usually 5986.",
                "tls",
                permanent=disagrees,
            ) from error


def _in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name=f"winrm-{work.__name__}", daemon=True).start()
