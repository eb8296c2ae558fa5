"""SqlClient's connection string keywords. Each is passed on to mssql-python, has no effect, or is refused."""

from collections.abc import Mapping


def _choices(*values: str, **others: str) -> dict[str, str]:
    return {value.lower(): value for value in values} | others


_FLAG = _choices("yes", "no", true="yes", false="no")
_ENTRA_ID = ("Password", "Integrated", "ServicePrincipal", "MSI", "Default")
# Interactive and Device Code Flow are missing, since nobody is there to answer them.
_AUTHENTICATION = _choices(
    "SqlPassword",
    *(f"ActiveDirectory{each}" for each in _ENTRA_ID),
    activedirectorymanagedidentity="ActiveDirectoryMSI",
)
_NEED_A_USER = ("SqlPassword", "ActiveDirectoryPassword", "ActiveDirectoryServicePrincipal")

_CHOICES = {
    "ApplicationIntent": _choices("ReadOnly", "ReadWrite"),
    "Authentication": _AUTHENTICATION,
    "Encrypt": _FLAG | _choices("strict", mandatory="yes", optional="no"),
    "IpAddressPreference": _choices("IPv4First", "IPv6First", "UsePlatformDefault"),
    "MultiSubnetFailover": _FLAG,
    "TrustServerCertificate": _FLAG,
    "Trusted_Connection": _FLAG | {"sspi": "yes"},
}
_NUMBERS = """CommandTimeout ConnectTimeout ConnectRetryCount ConnectRetryInterval KeepAlive KeepAliveInterval
    PacketSize Port""".split()  # noqa: SIM905
_TEXTS = ("Server", "Database", "UID", "PWD", "HostnameInCertificate", "ServerCertificate", "ServerSPN")
_NAMES = _choices(*_CHOICES, *_NUMBERS, *_TEXTS) | {
    **dict.fromkeys(("datasource", "address", "addr", "networkaddress", "host"), "Server"),
    **dict.fromkeys(("initialcatalog", "db"), "Database"),
    **dict.fromkeys(("userid", "user", "username"), "UID"),
    **dict.fromkeys(("password", "psw"), "PWD"),
    **dict.fromkeys(("connectiontimeout", "timeout"), "ConnectTimeout"),
    "integratedsecurity": "Trusted_Connection",
}

# A step has one connection of its own, and reads one result at a time. The driver sets the two names itself.
_WITHOUT_EFFECT = frozenset(
    """pooling minpoolsize maxpoolsize poolblockingperiod connectionlifetime loadbalancetimeout
    connectionreset enlist persistsecurityinfo multipleactiveresultsets asynchronousprocessing async
    applicationname app workstationid wsid""".split()  # noqa: SIM905
)
_LACKING = _choices(
    *"""AttachDBFilename AttestationProtocol ColumnEncryptionSetting ContextConnection CurrentLanguage Driver
    EnclaveAttestationUrl FailoverPartner FailoverPartnerSPN Language NetworkLibrary Provider Replication
    TransactionBinding TransparentNetworkIPResolution TypeSystemVersion UserInstance""".split()  # noqa: SIM905
)
_SWITCHED_OFF = ("", "false", "no", "disabled")


def read_keywords(pairs: Mapping[str, str]) -> dict[str, str]:
    """By the driver's names. Raises ValueError, which quotes nothing that could be part of a password."""
    keywords = {}
    for number, (key, value) in enumerate(pairs.items(), start=1):
        if name := _NAMES.get(key):
            keywords[name] = value and _checked(name, value)
        elif key in _LACKING:
            if value.lower() not in _SWITCHED_OFF:
                raise ValueError(f"the SQL Server driver does not support its {_LACKING[key]}")
        elif key not in _WITHOUT_EFFECT:
            raise ValueError(f"its keyword number {number} is not one of SQL Server's")
    keywords = {name: value for name, value in keywords.items() if value}
    _check_logon(keywords)
    return keywords


def _checked(name: str, value: str) -> str:
    if name in _NUMBERS and not (value.isascii() and value.isdecimal() and len(value) < 10):
        raise ValueError(f"its {name} must be a whole number")
    if name not in _CHOICES:
        return value
    if choice := _CHOICES[name].get("".join(value.lower().split())):
        return choice
    raise ValueError(f"its {name} must be one of {', '.join(dict.fromkeys(_CHOICES[name].values()))}")


def _check_logon(keywords: Mapping[str, str]) -> None:
    """Without a user name the step logs on as the worker, which must not stand in for another account."""
    method, integrated = keywords.get("Authentication"), keywords.get("Trusted_Connection")
    if integrated == "yes":
        if method:
            raise ValueError("it cannot have both Authentication and Integrated Security")
        return
    needs_user = method in _NEED_A_USER if method else integrated == "no" or "PWD" in keywords
    if needs_user and "UID" not in keywords:
        raise ValueError("it needs a User ID, or Integrated Security=true for the worker's own account")
