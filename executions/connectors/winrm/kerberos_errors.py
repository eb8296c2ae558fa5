"""What the codes of Kerberos and of SSPI mean to an operator, and which of them are a denied logon."""

from executions.connectors.transport import LogonDenied, Stage, TransportError

# The libraries add the protocol's numbers (RFC 4120, 7.5.9) to this, and go on with numbers of their own.
_KRB5 = 0x96C73A00

_UNKNOWN_ACCOUNT = {_KRB5 + 6}
_UNKNOWN_REALM = {_KRB5 + 68, _KRB5 + 154, _KRB5 + 217, _KRB5 + 224}
_UNREACHABLE = {_KRB5 + 29, _KRB5 + 156, _KRB5 + 220}
_SSPI_UNREACHABLE = 0x80090311
_UNKNOWN_SERVICE = {_KRB5 + 7, 0x80090303}
_CLOCK_SKEW = {_KRB5 + 33, _KRB5 + 37, _KRB5 + 148, 0x80090324}
_AGAINST_POLICY = _KRB5 + 12
_WRONG_PASSWORD = "The password is wrong."
_REFUSALS = {
    _KRB5 + 1: "The account has expired.",
    _KRB5 + 18: "The account is locked out, disabled or expired.",
    _KRB5 + 23: "The password has expired, or must be changed before its first use.",
    _KRB5 + 24: _WRONG_PASSWORD,
    _KRB5 + 31: _WRONG_PASSWORD,
    0x8009030C: "The user name or the password is wrong, or the account is locked out, disabled or expired.",
}


class KerberosUnusable(TransportError):
    """The domain has not refused the password, so NTLM may be tried in its place."""

    def __init__(
        self, message: str, stage: Stage = "logon", *, permanent: bool = True, is_proven: bool = False
    ) -> None:
        super().__init__(message, stage, permanent=permanent)
        self.is_proven = is_proven
        """The domain has accepted the password."""

    @property
    def is_outage(self) -> bool:
        """The domain has said nothing about the password, and may do so later."""
        return not (self.permanent or self.is_proven)


def of_search(error: Exception, who: str) -> KerberosUnusable | None:
    """For a request without a password. None if a controller has answered that knows the account."""
    code = _code(error)
    if code in _UNKNOWN_ACCOUNT:
        return KerberosUnusable(
            f"The domain has no account {who}. Check the credential's user name and domain."
        )
    if code in _UNKNOWN_REALM:
        user, _, realm = who.rpartition("@")
        return KerberosUnusable(
            f"Neither DNS nor krb5.conf names a domain controller for {realm}. Write the account with its "
            f"logon name and its domain's own DNS name, as in {user}@corp.example.",
            permanent=False,
        )
    return unreachable(who) if code in _UNREACHABLE else None


def of_password(error: Exception, who: str, host: str) -> TransportError:
    code = _code(error)
    if code in _REFUSALS:
        return LogonDenied(f"The domain refused the logon of {who}. {_REFUSALS[code]}")
    return _explained(error, who, host)


def of_service_ticket(error: Exception, who: str, host: str) -> KerberosUnusable:
    # For a name that its own domain lacks, the library goes on to guess at others.
    is_unknown = _code(error) in _UNKNOWN_REALM
    failure = _unknown_service(host) if is_unknown else _explained(error, who, host)
    failure.is_proven = True
    return failure


def of_machine(error: Exception | None, who: str, host: str) -> KerberosUnusable:
    """The machine did not take a good ticket, or did not prove that it is the one that the ticket is for."""
    if error and _code(error) in _CLOCK_SKEW:
        return of_service_ticket(error, who, host)
    return KerberosUnusable(
        f"{host} did not complete the Kerberos logon of {who}, although the domain gave a ticket. Check the "
        f"machine's clock, that HTTP/{host} is registered to its computer account, that no proxy in "
        "between ends TLS, and that the account's groups fit into its MaxFieldLength.",
        is_proven=True,
    )


def unreachable(who: str) -> KerberosUnusable:
    return KerberosUnusable(
        f"No domain controller could be reached for {who}. Check the account's domain, this server's DNS, "
        "and that port 88 is open.",
        permanent=False,
    )


def _explained(error: Exception, who: str, host: str) -> KerberosUnusable:
    code = _code(error)
    if code in _UNKNOWN_SERVICE:
        return _unknown_service(host)
    if code in _UNREACHABLE or code == _SSPI_UNREACHABLE:
        return unreachable(who)
    if code == _AGAINST_POLICY:
        return KerberosUnusable(f"The domain does not let {who} log on at this time or from this server.")
    if code in _CLOCK_SKEW:
        return KerberosUnusable(
            f"The clocks of this server, the domain controller and {host} are too far apart for Kerberos, "
            "which usually allows five minutes. Synchronise them."
        )
    said = " ".join(str(getattr(error, "base_error", None) or error).split())[:300]
    return KerberosUnusable(f"Kerberos gave {who} no ticket for {host} ({said}).")


def _unknown_service(host: str) -> KerberosUnusable:
    return KerberosUnusable(
        f"The domain knows no service HTTP/{host}. Kerberos needs the machine's own DNS name, "
        "not an alias or an IP address."
    )


def _code(error: Exception) -> int:
    """That of krb5, of GSSAPI's mechanism or of Windows, without a sign."""
    native = getattr(error, "base_error", None) or error
    codes = (getattr(native, name, None) for name in ("err_code", "min_code", "winerror"))
    return int(next(filter(None, codes), 0)) & 0xFFFFFFFF
