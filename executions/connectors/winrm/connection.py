"""One logon to one machine: WS-Man's shell operations, with our deadlines and our errors."""

import uuid
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any
from xml.etree import ElementTree

import requests
import xmltodict  # type: ignore[import-untyped]
from winrm.exceptions import (
    InvalidCredentialsError,
    WinRMOperationTimeoutError,
    WinRMTransportError,
    WSManFaultError,
)
from winrm.protocol import Protocol

from executions.connectors.deadline import Deadline
from executions.connectors.stopping import Stopped
from executions.connectors.transport import (
    AccessDenied,
    Account,
    Endpoint,
    HostFault,
    LogonDenied,
    Output,
    QuotaExceeded,
    TransportError,
)
from executions.connectors.winrm import kerberos
from executions.connectors.winrm.adapter import BadAnswer, SocketAdapter, authentication_for
from executions.connectors.winrm.listener import not_offered, not_winrm, url_of

POLL_SECONDS = 2
"""How long the host holds a request for output, and so how long a stop can go unnoticed."""
GRACE_SECONDS = 4.0
"""How long a request may go on after a stop. Cutting it costs another logon, to clean up."""

_SHELL = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell"
_ID = "MESSAGE-ID"
_UTF8 = 65001
# The host's own clean-up, for when this server dies or cannot get through.
_IDLE_TIMEOUT = "PT300S"
_ACCESS_DENIED = {5, 0x80070005}
_QUOTAS = set(range(0x803381A5, 0x803381A9))


def _output_in(answer: bytes) -> Output:
    root = ElementTree.fromstring(answer)
    stdout, stderr = (
        b"".join(b64decode(piece.text or "") for piece in root.iterfind(f".//{{*}}Stream[@Name='{name}']"))
        for name in ("stdout", "stderr")
    )
    for state in root.iterfind(".//{*}CommandState"):
        if state.get("State", "").endswith("/Done"):
            return Output(stdout, stderr, int(state.findtext("{*}ExitCode") or -1))
    return Output(stdout, stderr)


class Connection:
    """For one thread. It logs on with its first request, and never again.

    Every operation raises TransportError, or Stopped if a stop made it give up.
    """

    def __init__(self, endpoint: Endpoint, account: Account | None) -> None:
        is_worker = account is None and endpoint.auth == "kerberos"
        if not (is_worker or (account and account.username and account.password)):
            raise TransportError(
                f"Logging on to {endpoint.hostname} with '{endpoint.auth}' needs a credential with a user "
                "name and a password. Give one to the step or to the machine.",
                "setup",
                permanent=True,
            )
        self.usable = True
        self._endpoint, self._account = endpoint, account
        self._user = account.username if account else "this server's Kerberos ticket"
        self._receive_messages: dict[tuple[str, str, int], str] = {}
        self._adapter = SocketAdapter(endpoint)
        # pywinrm's own session would read proxies and CAs from the environment. Told to use no proxy,
        # it rewrites os.environ for a moment instead, which is not safe among threads.
        self._http = requests.Session()
        self._http.trust_env = False
        if account and endpoint.auth != "kerberos":
            self._http.auth = authentication_for(endpoint, account)
        for scheme in ("http://", "https://"):
            self._http.mount(scheme, self._adapter)
        auth: Any = endpoint.auth
        self._protocol = Protocol(url_of(endpoint), transport=auth, username=self._user, password="")
        self._http.headers.update(self._protocol.transport.default_headers)
        self._protocol.transport.session = self._http

    @property
    def logged_on(self) -> bool:
        return self._adapter.logged_on

    def open_shell(self, deadline: Deadline) -> str:
        with self._request(deadline):
            return self._protocol.open_shell(codepage=_UTF8, idle_timeout=_IDLE_TIMEOUT)

    def start(self, shell: str, command: Sequence[str], deadline: Deadline) -> str:
        with self._request(deadline):
            return self._protocol.run_command(
                shell, command[0], command[1:], console_mode_stdin=False, skip_cmd_shell=True
            )

    def send(self, shell: str, command: str, chunk: bytes, deadline: Deadline, *, last: bool) -> None:
        with self._request(deadline):
            self._protocol.send_command_input(shell, command, chunk, end=last)

    def receive(self, shell: str, command: str, deadline: Deadline, seconds: int = 0) -> Output:
        """Waits for output for up to `seconds`, or else POLL_SECONDS."""
        with self._request(deadline):
            self._protocol.operation_timeout_sec = seconds or POLL_SECONDS
            try:
                return _output_in(self._protocol.send_message(self._receive_message(shell, command)))
            except WinRMOperationTimeoutError:
                return Output()

    def interrupt(self, shell: str, command: str, deadline: Deadline) -> None:
        """Ctrl+C, which pywinrm lacks."""
        with self._request(deadline):
            envelope = self._protocol.build_wsman_header(f"{_SHELL}/Signal", f"{_SHELL}/cmd", shell)
            signal = {"@CommandId": command, "rsp:Code": f"{_SHELL}/signal/ctrl_c"}
            envelope["env:Body"] = {"rsp:Signal": signal}
            self._protocol.send_message(xmltodict.unparse({"env:Envelope": envelope}))

    def terminate(self, shell: str, command: str, deadline: Deadline) -> None:
        with self._request(deadline):
            self._protocol.cleanup_command(shell, command)

    def close_shell(self, shell: str, deadline: Deadline) -> None:
        with self._request(deadline):
            self._protocol.close_shell(shell, close_session=False)

    def close(self) -> None:
        self.usable = False
        self._http.close()

    def _receive_message(self, shell: str, command: str) -> str:
        """Written once and then only numbered: pywinrm's way spends half of each poll on writing XML."""
        key = (shell, command, self._protocol.operation_timeout_sec)
        if key not in self._receive_messages:
            envelope = self._protocol.build_wsman_header(f"{_SHELL}/Receive", f"{_SHELL}/cmd", shell, _ID)
            streams = {"@CommandId": command, "#text": "stdout stderr"}
            envelope["env:Body"] = {"rsp:Receive": {"rsp:DesiredStream": streams}}
            self._receive_messages = {key: xmltodict.unparse({"env:Envelope": envelope})}
        return self._receive_messages[key].replace(_ID, str(uuid.uuid4()), 1)

    @contextmanager
    def _request(self, deadline: Deadline) -> Iterator[None]:
        seconds = deadline.seconds_left
        if not self.usable:
            raise self._lost("it was closed")
        if seconds <= 0:
            raise self._lost("no answer in time")
        self._protocol.operation_timeout_sec = max(1, int(seconds) - 1)
        self._protocol.transport.read_timeout_sec = int(seconds) + 2
        self._adapter.deadline = deadline
        try:
            with deadline.enforced(self._adapter.socket.cancel, GRACE_SECONDS):
                if not self.logged_on:
                    self._log_on()
                yield
        except (WSManFaultError, WinRMOperationTimeoutError) as fault:
            # A fault is a whole answer, so both ends still agree on the state of the encryption.
            self._adapter.logged_on |= self._adapter.offered_credentials
            raise self._error_for_fault(fault) from fault
        except (TransportError, Stopped):
            self.close()
            raise
        except Exception as error:  # On a bad answer the libraries raise anything, down to StopIteration.
            self.close()
            failure = self._error_for(error)
            if not failure.logon_denied:
                deadline.stop.check()
            raise failure from error
        self._adapter.logged_on = True

    def _log_on(self) -> None:
        transport, adapter = self._protocol.transport, self._adapter
        if self._endpoint.auth == "kerberos":
            transport.encryption = kerberos.log_on(self._http, adapter, self._endpoint, self._account)
        elif self._endpoint.use_tls:
            return  # The request itself logs on.
        else:
            transport.setup_encryption(self._http)
        adapter.logged_on, adapter.expects_encryption = True, not self._endpoint.use_tls

    def _error_for_fault(self, fault: WSManFaultError | WinRMOperationTimeoutError) -> TransportError:
        host = self._endpoint.hostname
        if isinstance(fault, WinRMOperationTimeoutError):
            return HostFault(f"WinRM on {host} did not finish a request in time.")
        codes = {fault.wsman_fault_code, fault.wmierror_code}
        reason = " ".join(fault.reason.split())[:400]
        if codes & _ACCESS_DENIED:
            return self._access_denied()
        if codes & _QUOTAS or (fault.fault_subcode or "").endswith(":QuotaLimit"):
            return QuotaExceeded(f'{host} is at one of its WinRM quotas. It said: "{reason}"')
        code = fault.wsman_fault_code or fault.wmierror_code or fault.fault_subcode
        return HostFault(f'WinRM on {host} turned a request down (fault {code}). It said: "{reason}"')

    def _error_for(self, error: Exception) -> TransportError:
        endpoint, offered = self._endpoint, self._adapter.offered_credentials
        # The extras may be absent, so their exceptions are known by name.
        kinds = {kind.__name__ for kind in type(error).__mro__}
        refused_credssp = endpoint.auth == "credssp" and kinds & {"AuthenticationException", "SpnegoError"}
        if not self.logged_on and (isinstance(error, InvalidCredentialsError) or refused_credssp):
            if not offered:
                return not_offered(endpoint)
            return LogonDenied(
                f"{endpoint.hostname} refused the logon of {self._user}. Check the user name and the "
                "password, and that the account is not locked, disabled or expired."
            )
        if self._adapter.deadline.is_over or isinstance(error, requests.Timeout):
            return self._lost("no answer in time")
        if isinstance(error, requests.RequestException):
            return self._lost("it was closed")
        if isinstance(error, WinRMTransportError):
            if error.code == HTTPStatus.FORBIDDEN and offered:
                return self._access_denied()
            finding = f"HTTP {error.code}"
        elif isinstance(error, BadAnswer):
            finding = str(error)
        elif not self.logged_on and kinds & {"PermissionError", "SpnegoError"}:
            return not_offered(endpoint)
        else:
            finding = f"an answer that could not be read: {type(error).__name__}"
        return self._lost(finding) if offered else not_winrm(endpoint, finding)

    def _access_denied(self) -> AccessDenied:
        return AccessDenied(
            f"{self._user} logged on to {self._endpoint.hostname}, but may not run commands there. "
            "Make the account an administrator, or grant it Read and Execute in WinRM's RootSDDL."
        )

    def _lost(self, finding: str) -> TransportError:
        return TransportError(
            f"The connection to {self._endpoint.hostname} failed ({finding}).", "connection"
        )
