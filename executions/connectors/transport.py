"""The ways in which using a machine fails. Messages are for the operator and never hold a secret."""

from typing import Literal

Stage = Literal["dns", "port", "tls", "logon", "access", "setup", "quota", "connection", "stop"]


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
    def __init__(self, message: str) -> None:
        super().__init__(message, "logon", permanent=True, logon_denied=True)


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
