"""Makes `requests` log on to a machine, and talk over one of our sockets and nowhere else."""

from http import HTTPStatus
from importlib import import_module
from types import ModuleType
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
        adapter = self

        class SocketConnection(HTTPConnection):
            def connect(self) -> None:
                if adapter.logged_on:
                    raise ConnectionResetError
                self.sock = connect(adapter.socket, endpoint, adapter.deadline)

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


def authentication_for(endpoint: Endpoint, account: Account | None) -> AuthBase:
    """Basic is left out, because it cannot encrypt messages."""
    if endpoint.auth == "kerberos":
        return _kerberos(endpoint, account)
    if not (account and account.username and account.password):
        raise _unusable(
            f"Logging on to {endpoint.hostname} with '{endpoint.auth}' needs a credential with a user name "
            "and a password. Give one to the step or to the machine."
        )
    if endpoint.auth == "credssp":
        extra = _extra("requests_credssp", "CredSSP")
        return cast(AuthBase, extra.HttpCredSSPAuth(account.username, account.password))
    return HttpNtlmAuth(account.username, account.password, send_cbt=True)


def _kerberos(endpoint: Endpoint, account: Account | None) -> AuthBase:
    """Uses a ticket that this server already holds. The account only picks the principal."""
    extra = _extra("winrm.vendor.requests_kerberos", "Kerberos")
    authentication = extra.HTTPKerberosAuth(
        mutual_authentication=extra.REQUIRED,
        force_preemptive=True,
        principal=account.username if account else None,
        sanitize_mutual_error_response=False,
    )
    if not (endpoint.use_tls or authentication.winrm_encryption_available):
        raise _unusable(
            "This server's Kerberos library cannot encrypt messages. Turn on TLS for the machine."
        )
    return cast(AuthBase, authentication)


def _extra(module: str, method: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise _unusable(
            f"{method} is not installed on this server. Install nodepilot[{method.lower()}]."
        ) from error


def _unusable(message: str) -> TransportError:
    return TransportError(message, "setup", permanent=True)
