"""A machine's WinRM listener: how to connect to it, and whether it is there at all."""

import re
import socket
import ssl
from contextlib import closing
from functools import lru_cache
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

from executions.connectors.deadline import Deadline
from executions.connectors.errors import OutboundError
from executions.connectors.sockets import CancellableSocket, ConnectError, resolve, tls_context
from executions.connectors.stopping import StopToken
from executions.connectors.transport import Endpoint, TransportError

CONNECT_SECONDS = 5.0
REACH_SECONDS = 10.0
PATH = "/wsman"

# What a listener must offer for each method. NTLM travels inside Negotiate.
_SCHEMES = {
    "negotiate": {"negotiate", "kerberos", "ntlm"},
    "ntlm": {"negotiate", "ntlm"},
    "kerberos": {"negotiate", "kerberos"},
    "credssp": {"credssp"},
}
_WINRM_SCHEMES = {"negotiate", "ntlm", "kerberos", "credssp", "basic"}
_NAME_OR_ADDRESS = re.compile(r"[\w.:%-]+")
_ADVICE = {
    "dns": "Check its spelling, and this server's DNS.",
    "port": "Check that the machine is up, that WinRM listens there, and the firewall.",
    "tls": "Check that port {port} is WinRM's HTTPS port, which is usually 5986.",
    "certificate": "Use the name that is in the certificate, and give the machine the certificate of its CA.",
}


class NotOffered(TransportError):
    """The listener does not take this kind of logon, so no password was tried."""


def host_of(endpoint: Endpoint) -> str:
    """Without the brackets of an IPv6 address."""
    host = endpoint.hostname
    host = host.removeprefix("[").removesuffix("]") if ":" in host else host
    if not _NAME_OR_ADDRESS.fullmatch(host):
        raise TransportError(f"{host[:100]!r} is not a host name or an address.", "dns", permanent=True)
    return host


def url_of(endpoint: Endpoint) -> str:
    host = f"[{host_of(endpoint)}]" if ":" in endpoint.hostname else host_of(endpoint)
    return f"{'https' if endpoint.use_tls else 'http'}://{host}:{endpoint.port}{PATH}"


def connect(sock: CancellableSocket, endpoint: Endpoint, deadline: Deadline) -> socket.socket:
    """A socket that was connected before goes to the same address again."""
    host, port = host_of(endpoint), endpoint.port
    context = _tls_context(endpoint) if endpoint.use_tls else None
    try:
        addresses = [sock.address] if sock.address else resolve(host, deadline)
        sock.connect(host, port, addresses, deadline, CONNECT_SECONDS)
        if context:
            sock.start_tls(context, host, deadline)
    except ConnectError as error:
        if error.stage == "dns" and deadline.is_over:
            raise TransportError(f"DNS did not answer in time for the name {host}.", "dns") from error
        disagrees = type(error.__cause__) is ssl.SSLError and not deadline.is_over
        raise TransportError(
            f"{error.finding} {_ADVICE[error.stage].format(port=port)}",
            "tls" if error.stage == "certificate" else error.stage,
            permanent=disagrees or error.stage == "certificate",
        ) from error
    return sock.ready(deadline)


def reach(endpoint: Endpoint, stop: StopToken) -> None:
    stop.check()
    deadline = Deadline(REACH_SECONDS, stop, overtime=REACH_SECONDS)
    with closing(CancellableSocket()) as sock, deadline.enforced(sock.cancel):
        http = HTTPConnection(host_of(endpoint), endpoint.port)
        try:
            http.sock = connect(sock, endpoint, deadline)
            http.request("POST", PATH, b"", {"Content-Type": "application/soap+xml;charset=UTF-8"})
            with http.getresponse() as response:
                status, offers = response.status, response.headers.get_all("WWW-Authenticate", [])
        except (OSError, HTTPException) as error:
            stop.check()
            raise not_winrm(
                endpoint, "no answer in time" if deadline.is_over else "no HTTP answer"
            ) from error
    schemes = schemes_in(",".join(offers))
    if status != HTTPStatus.UNAUTHORIZED or not schemes:
        raise not_winrm(endpoint, f"HTTP {status}")
    if not schemes & _SCHEMES[endpoint.auth]:
        raise not_offered(endpoint)


def schemes_in(offers: str) -> set[str]:
    return set(re.findall(r"(?:^|,)\s*(\w+)", offers.lower())) & _WINRM_SCHEMES


def not_winrm(endpoint: Endpoint, finding: str) -> TransportError:
    return TransportError(
        f"Port {endpoint.port} on {endpoint.hostname} is open, but WinRM does not answer there ({finding}). "
        "Check that the WinRM service runs, and the port: usually 5985 without TLS and 5986 with it.",
        "port",
    )


def not_offered(endpoint: Endpoint) -> NotOffered:
    return NotOffered(
        f"{endpoint.hostname} does not offer logons with '{endpoint.auth}', so no password was tried. "
        "Enable that method in its WinRM service, or choose another for the machine.",
        "setup",
        permanent=True,
    )


def _tls_context(endpoint: Endpoint) -> ssl.SSLContext:
    if endpoint.ca_pem.strip() or not endpoint.check_certificate:
        return _own_context(endpoint.ca_pem, endpoint.check_certificate)
    try:
        return tls_context()
    except OutboundError as error:
        raise TransportError(str(error), "tls", permanent=True) from error


@lru_cache(maxsize=64)
def _own_context(ca_pem: str, check_certificate: bool) -> ssl.SSLContext:
    """Trusts `ca_pem` alone."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Lets an issuing CA, or the machine's own certificate, be trusted without the root above it.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not check_certificate:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    else:
        try:
            context.load_verify_locations(cadata=ca_pem.encode("ascii", "ignore").decode())
        except (ssl.SSLError, ValueError) as error:
            raise TransportError(
                "The machine's CA certificate is not a certificate in PEM format.", "tls", permanent=True
            ) from error
    return context
