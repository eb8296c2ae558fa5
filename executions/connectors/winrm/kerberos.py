"""Logs an HTTP connection on with a Kerberos ticket, and seals its messages."""

import re
from base64 import b64decode, b64encode
from http import HTTPStatus

import requests
import spnego
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from requests.auth import AuthBase
from spnego.channel_bindings import GssChannelBindings
from winrm.encryption import Encryption
from winrm.exceptions import WinRMTransportError

from executions.connectors.transport import Account, Endpoint
from executions.connectors.winrm import tickets
from executions.connectors.winrm.adapter import SocketAdapter
from executions.connectors.winrm.kerberos_errors import KerberosUnusable, of_machine
from executions.connectors.winrm.listener import host_of, not_offered, schemes_in, url_of

# What sealed messages are called under each scheme. A host that forbids Negotiate still offers Kerberos.
_PROTOCOLS = {
    "Negotiate": b"application/HTTP-SPNEGO-session-encrypted",
    "Kerberos": b"application/HTTP-Kerberos-session-encrypted",
}


class _Sealing(AuthBase):
    """What pywinrm's encryption calls. The connection is logged on, so requests need no header."""

    def __init__(self, context: spnego.ContextProxy) -> None:
        self._context = context

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        return request

    def wrap_winrm(self, host: str, message: bytes) -> tuple[bytes, bytes]:
        sealed = self._context.wrap_winrm(message)
        return sealed.data, sealed.header

    def unwrap_winrm(self, host: str, data: bytes, header: bytes) -> bytes:
        return self._context.unwrap_winrm(header, data)


def log_on(
    http: requests.Session, adapter: SocketAdapter, endpoint: Endpoint, account: Account | None
) -> Encryption | None:
    """Returns what seals the messages, unless TLS does."""
    tickets.require_library()
    host, deadline = host_of(endpoint).removesuffix("."), adapter.deadline

    def post(headers: dict[str, str]) -> tuple[int, str]:
        answer = http.post(url_of(endpoint), headers=headers, timeout=deadline.timeout)
        # Windows answers 400 to a ticket that is too large for a header, as with a user in many groups.
        refusals = (
            (HTTPStatus.UNAUTHORIZED, HTTPStatus.BAD_REQUEST) if headers else (HTTPStatus.UNAUTHORIZED,)
        )
        if answer.status_code not in (HTTPStatus.OK, *refusals):
            raise WinRMTransportError("http", answer.status_code, "")
        return answer.status_code, answer.headers.get("WWW-Authenticate", "")

    offered = schemes_in(post({})[1])
    scheme = next((name for name in _PROTOCOLS if name.lower() in offered), None)
    if scheme is None:
        raise KerberosUnusable(str(not_offered(endpoint)), "setup")
    context, token = tickets.ticket_for(account, host, _bindings(adapter.certificate), deadline)
    status, challenge = post({"Authorization": f"{scheme} {b64encode(token).decode()}"})
    who = account.username if account else "the worker"
    try:
        # The machine's proof of who it is, or else its reason to refuse.
        if reply := re.search(rf"{scheme} +([\w+/]+=*)", challenge, re.IGNORECASE):
            context.step(b64decode(reply[1]))
    except Exception as error:  # A refusal's token can make pyspnego raise anything.
        raise of_machine(error, who, host) from error
    if status != HTTPStatus.OK or not context.complete:
        raise of_machine(None, who, host)
    if endpoint.use_tls:
        return None
    http.auth = _Sealing(context)
    encryption = Encryption(http, "kerberos")
    encryption.protocol_string = _PROTOCOLS[scheme]
    return encryption


def _bindings(certificate: bytes | None) -> GssChannelBindings | None:
    """Ties the ticket to the TLS certificate that we saw, as RFC 5929 says."""
    if certificate is None:
        return None
    parsed = x509.load_der_x509_certificate(certificate)
    algorithm = parsed.signature_hash_algorithm
    if algorithm is None or algorithm.name in ("md5", "sha1"):
        algorithm = hashes.SHA256()
    return GssChannelBindings(application_data=b"tls-server-end-point:" + parsed.fingerprint(algorithm))
