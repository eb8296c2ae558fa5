"""A socket that another thread can cut: DNS, TCP and TLS, each with its own error."""

import selectors
import socket
import ssl
from collections.abc import Sequence
from functools import cache
from ipaddress import ip_address
from threading import Lock

from django.conf import settings

from executions.connectors.deadline import Patience
from executions.connectors.errors import OutboundError
from executions.connectors.policy import Address, literal
from executions.connectors.sockets import connect, shut_down
from executions.connectors.sockets import describe as describe
from executions.connectors.sockets import is_ready as is_ready

CONNECT_SECONDS = 10
_building_context = Lock()


def resolve(host: str, patience: Patience) -> list[Address]:
    if address := literal(host):
        return [address]
    try:
        found = patience.wait_for(lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    except (OSError, ValueError) as error:
        message = f"The name {host} could not be resolved ({describe(error)})."
        raise OutboundError(message, "unreachable") from None
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))


def tls_context() -> ssl.SSLContext:
    """Loading the system's authorities takes longer than most calls, so it is done once."""
    with _building_context:
        return _context_with(settings.NODEPILOT_CA_FILE)


@cache
def _context_with(ca_file: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError as error:
        raise OutboundError(f"NODEPILOT_CA_FILE cannot be read ({describe(error)}).", "invalid") from None
    return context


class Wire:
    def __init__(self, host: str, port: int, addresses: Sequence[Address], patience: Patience) -> None:
        """Connects to the first address that answers."""
        failure: OSError = TimeoutError()
        for address in addresses:
            family = socket.AF_INET if address.version == 4 else socket.AF_INET6
            try:
                self.socket = connect(family, (str(address), port), CONNECT_SECONDS, patience.check)
            except OSError as error:
                failure = error
            else:
                self.socket.settimeout(patience.seconds_left())
                self.address = address
                return
        raise OutboundError(f"Port {port} on {host} cannot be reached ({describe(failure)}).", "unreachable")

    def secure(self, host: str, patience: Patience) -> None:
        self.socket = secure = tls_context().wrap_socket(
            self.socket, server_hostname=host.removesuffix("."), do_handshake_on_connect=False
        )
        try:
            patience.check()
            secure.settimeout(patience.seconds_left())
            secure.do_handshake()
        except ssl.SSLCertVerificationError as error:
            raise OutboundError(
                f"The certificate of {host} was not accepted ({error.verify_message.rstrip('.')}). "
                "An authority of your own goes in NODEPILOT_CA_FILE.",
                "invalid",
            ) from None
        except OSError as error:
            patience.stop.check()
            raise OutboundError(f"TLS with {host} failed ({describe(error)}).", "unreachable") from None

    def cut(self) -> None:
        shut_down(self.socket)

    def is_readable(self) -> bool:
        """On an idle connection, this means that the other side has closed it."""
        return self.socket.fileno() < 0 or is_ready(self.socket.fileno(), selectors.EVENT_READ, 0)
