"""Where a machine listens, who logs on to it, and whether it is there at all."""

import re
from contextlib import closing
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from typing import Literal

from executions.connectors.stopping import StopToken
from executions.connectors.transport import TransportError
from executions.connectors.winrm.line import Line, tls_context

REACH_SECONDS = 10.0
PATH = "/wsman"

# What a listener must offer for each method. NTLM travels inside Negotiate.
_SCHEMES = {"ntlm": {"negotiate", "ntlm"}, "kerberos": {"negotiate"}, "credssp": {"credssp"}}
_WINRM_SCHEMES = {"negotiate", "ntlm", "kerberos", "credssp", "basic"}


@dataclass(frozen=True)
class Endpoint:
    hostname: str
    port: int
    use_tls: bool
    auth: Literal["ntlm", "kerberos", "credssp"] = "ntlm"
    ca_pem: str = field(default="", repr=False)
    check_certificate: bool = True

    @property
    def url(self) -> str:
        host = f"[{self._bare_hostname}]" if ":" in self.hostname else self.hostname
        return f"{'https' if self.use_tls else 'http'}://{host}:{self.port}{PATH}"

    def new_line(self) -> Line:
        tls = tls_context(self.ca_pem, self.check_certificate) if self.use_tls else None
        return Line(self._bare_hostname, self.port, tls)

    @property
    def _bare_hostname(self) -> str:
        return self.hostname.removeprefix("[").removesuffix("]") if ":" in self.hostname else self.hostname


@dataclass(frozen=True)
class Account:
    username: str
    """`user`, `DOMAIN\\user` or `user@domain`."""
    password: str = field(repr=False)


def reach(endpoint: Endpoint, stop: StopToken) -> None:
    """Returns if a listener answers and offers the endpoint's kind of logon. It names no account.

    Raises TransportError or Stopped.
    """
    stop.check()
    line = endpoint.new_line()
    with closing(line), line.limit(REACH_SECONDS, stop, overtime=REACH_SECONDS):
        http = HTTPConnection(line.hostname, line.port)
        http.sock = line.open()
        try:
            http.request("POST", PATH, b"", {"Content-Type": "application/soap+xml;charset=UTF-8"})
            with http.getresponse() as response:
                status, offers = response.status, response.headers.get_all("WWW-Authenticate", [])
        except (OSError, HTTPException) as error:
            stop.check()
            raise not_winrm(endpoint, "no answer in time" if line.was_cut else "no HTTP answer") from error
    schemes = set(re.findall(r"(?:^|,)\s*(\w+)", ",".join(offers).lower())) & _WINRM_SCHEMES
    if status != HTTPStatus.UNAUTHORIZED or not schemes:
        raise not_winrm(endpoint, f"HTTP {status}")
    if not schemes & _SCHEMES[endpoint.auth]:
        raise not_offered(endpoint)


def not_winrm(endpoint: Endpoint, finding: str) -> TransportError:
    return TransportError(
        f"Port {endpoint.port} on {endpoint.hostname} is open, but WinRM does not answer there ({finding}). "
        "Check that the WinRM service runs, and the port: usually 5985 without TLS and 5986 with it.",
        "port",
    )


def not_offered(endpoint: Endpoint) -> TransportError:
    return TransportError(
        f"{endpoint.hostname} does not offer logons with '{endpoint.auth}', so no password was tried. "
        "Enable that method in its WinRM service, or choose another for the machine.",
        "setup",
        permanent=True,
    )
