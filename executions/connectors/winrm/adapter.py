"""Makes `requests` log on to a machine, and talk over one of our sockets and nowhere else."""

import ssl
from http import HTTPStatus
from importlib import import_module
from typing import Any, cast

from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter
from requests.auth import AuthBase
from requests_ntlm import HttpNtlmAuth
from urllib3 import HTTPConnectionPool
from urllib3.connection import HTTPConnection

from executions.connectors.deadline import Deadline
from executions.connectors.sockets import CancellableSocket
from executions.connectors.transport import Account, Endpoint, TransportError
from executions.connectors.winrm.listener import connect, host_of

# We ask for envelopes of 150 KB at most.
_MOST_ANSWER_BYTES = 4 * 1024 * 1024


class BadAnswer(Exception):
    """An answer that must not be read. The message says what it is."""


class SocketAdapter(HTTPAdapter):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__()
        self.socket = CancellableSocket()
        self.deadline = Deadline(0)
        self.offered_credentials = False
        self.logged_on = False
        """Once set, a lost socket is an error. `requests` would open another and log on unasked."""
        self.expects_encryption = False
        self.certificate: bytes | None = None
        adapter = self

        class SocketConnection(HTTPConnection):
            def connect(self) -> None:
                if adapter.logged_on:
                    raise ConnectionResetError
                self.sock = connect(adapter.socket, endpoint, adapter.deadline)
                if isinstance(self.sock, ssl.SSLSocket):
                    adapter.certificate = self.sock.getpeercert(binary_form=True)

        # The socket does TLS itself, so the pool is a plain one for HTTPS too.
        self._pool = HTTPConnectionPool(host_of(endpoint), endpoint.port)
        self._pool.ConnectionCls = SocketConnection

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> HTTPConnectionPool:
        return self._pool

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """`connect` has checked the certificate."""

    def send(self, request: PreparedRequest, *args: Any, **kwargs: Any) -> Response:
        self.offered_credentials |= "Authorization" in request.headers
        response = super().send(request, *args, **kwargs)
        if flaw := self._flaw_in(response):
            response.close()
            raise BadAnswer(flaw)
        return response

    def close(self) -> None:
        self._pool.close()
        self.socket.close()
        super().close()

    def _flaw_in(self, response: Response) -> str:
        if response.is_redirect:
            return "a redirect"
        if int(response.headers.get("Content-Length", 0)) > _MOST_ANSWER_BYTES:
            return "an oversized answer"
        if self.logged_on and response.status_code == HTTPStatus.UNAUTHORIZED:
            return "a demand to log on again"
        # pywinrm would believe an answer in the clear, which anyone on the way could have written.
        is_clear = "-session-encrypted" not in response.headers.get("Content-Type", "")
        if self.expects_encryption and is_clear:
            return f"HTTP {response.status_code} without encryption"
        return ""


def authentication_for(endpoint: Endpoint, account: Account) -> AuthBase:
    """For CredSSP, or else NTLM. Basic is left out, because it cannot encrypt messages."""
    if endpoint.auth != "credssp":
        return HttpNtlmAuth(account.username, account.password, send_cbt=True)
    try:
        extra = import_module("requests_credssp")
    except ImportError as error:
        message = "CredSSP is not installed on this server. Install nodepilot[credssp]."
        raise TransportError(message, "setup", permanent=True) from error
    return cast(AuthBase, extra.HttpCredSSPAuth(account.username, account.password))
