"""What a way to reach machines, such as WinRM, must offer, and how it fails.

A transport is one connector with a subclass of `Session`. It runs a `Command` and need not know its language.
Error messages are for the operator and never hold a secret.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, Protocol, Self

from executions.connectors.stopping import StopToken

Stage = Literal["dns", "port", "tls", "logon", "access", "setup", "quota", "connection", "stop"]


@dataclass(frozen=True)
class Endpoint:
    hostname: str
    port: int
    use_tls: bool
    auth: str = "ntlm"
    ca_pem: str = field(default="", repr=False)
    check_certificate: bool = True


@dataclass(frozen=True)
class Account:
    username: str
    """`user`, `DOMAIN\\user` or `user@domain`."""
    password: str = field(repr=False)
    awaits_domain: bool = False
    """While its domain does not answer, no other method may try the password."""


def split_account(name: str) -> tuple[str, str]:
    """The user and the domain, which may be empty, from any of the three spellings."""
    domain, _, user = name.strip().rpartition("\\")
    if "@" in user:
        user, _, domain = user.rpartition("@")
    return user, domain.removesuffix(".") or domain


@dataclass(frozen=True)
class Output:
    stdout: bytes = b""
    stderr: bytes = b""
    exit_code: int | None = None
    """None until the command has ended and all of its output has been read."""


class Command(Protocol):
    """A program to run on a machine, and the reader of its output. It must not act before its input ends."""

    argv: Sequence[str]
    stdin: bytes
    process_id: int | None
    """Known once the program has said that it is at work."""

    @property
    def is_done(self) -> bool:
        """Its whole result has arrived, though its process may not have ended."""

    @property
    def is_over_limit(self) -> bool:
        """Its result is too large, so it is to be ended."""

    def take(self, output: Output) -> None: ...

    def failure(self, hostname: str) -> "TransportError":
        """Why its process ended before it was done."""


class Session(ABC):
    """One account's logon to one machine, for one thread. A denied password is never tried again.

    Its methods raise TransportError, or Stopped soon after a stop.
    """

    name: ClassVar[str]
    """What the operator calls the transport."""

    def __init__(self, endpoint: Endpoint, account: Account | None, stop: StopToken) -> None:
        self._endpoint, self._account, self._stop = endpoint, account, stop
        self._denial: LogonDenied | None = None
        self.method = endpoint.auth
        """How it logged on, which a transport may know better than the endpoint."""
        self.fallback_reason = ""
        """Why it did not use the method that it prefers."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def logon_denied(self) -> bool:
        """Whether the host refused the account, be it only for the clean-up after a finished command."""
        return self._denial is not None

    @property
    def denial_is_doubtful(self) -> bool:
        return self._denial is not None and self._denial.is_doubtful

    @staticmethod
    @abstractmethod
    def reach(endpoint: Endpoint, stop: StopToken) -> None:
        """Returns if the machine answers and offers the endpoint's kind of logon. It names no account."""

    @abstractmethod
    def log_on(self) -> None:
        """Keeps a LogonDenied in `_denial` before raising it. After QuotaExceeded it may be called again."""

    @abstractmethod
    def run(self, command: Command, before_send: Callable[[], None]) -> None:
        """Runs a command after `log_on`. `before_send` is the last chance to back out.

        After an error the command holds what came before. Unless it ran to its end, the session is closed.
        """

    @abstractmethod
    def close(self) -> None:
        """Halts a command that still runs and logs off, as far as the host allows. Never raises."""


class TransportError(Exception):
    """Unless it is OutcomeUnknown or StopNotConfirmed, the script did not start."""

    def __init__(
        self, message: str, stage: Stage, *, permanent: bool = False, logon_denied: bool = False
    ) -> None:
        super().__init__(message)
        self.stage = stage
        self.permanent = permanent
        """Trying again will not help until somebody changes something."""
        self.logon_denied = logon_denied
        """The host refused the account, which cost one failed logon."""


class LogonDenied(TransportError):
    def __init__(self, message: str, *, is_doubtful: bool = False) -> None:
        super().__init__(message, "logon", permanent=True, logon_denied=True)
        self.is_doubtful = is_doubtful
        """The domain did not answer, and the method that was tried in its place may be turned off."""


class AccessDenied(TransportError):
    """The logon was good, but the account may not use remote shells."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "access", permanent=True)


class QuotaExceeded(TransportError):
    """The logon was good, but the host is full. The caller may wait and try again."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "quota")


class HostFault(TransportError):
    """The host understood a request and turned it down, for a reason that has no class of its own."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "setup")


class OutcomeUnknown(TransportError):
    """The script was sent, and may have done all, some or none of its work."""

    def __init__(self, message: str, *, logon_denied: bool = False) -> None:
        super().__init__(message, "connection", logon_denied=logon_denied)


class StopNotConfirmed(TransportError):
    """The script may still be running, so another attempt could run beside it."""

    def __init__(self, message: str, *, logon_denied: bool = False) -> None:
        super().__init__(message, "stop", permanent=True, logon_denied=logon_denied)
