"""The keywords of .NET's connection strings. Each is passed on, has no effect, or is refused."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Keywords:
    """Those of one kind of database. Names are listed with spaces between them."""

    database: str
    choices: Mapping[str, Mapping[str, str]]
    numbers: str
    texts: str
    other_names: Mapping[str, str]
    without_effect: str
    lacking: str
    """They are refused by name, unless they are switched off."""

    def read(self, pairs: Mapping[str, str]) -> dict[str, str]:
        """By our names. Raises ValueError, which quotes nothing that could be part of a password."""
        names = _choices(*self.choices, *self.numbers.split(), *self.texts.split())
        names |= {other: name for name, others in self.other_names.items() for other in others.split()}
        lacking, without_effect = _choices(*self.lacking.split()), self.without_effect.split()
        keywords = {}
        for number, (key, value) in enumerate(pairs.items(), start=1):
            if name := names.get(key):
                keywords[name] = value and self._checked(name, value)
            elif key in lacking:
                if value.lower() not in ("", "false", "no", "disable", "disabled"):
                    raise ValueError(f"the {self.database} driver does not support its {lacking[key]}")
            elif key not in without_effect:
                raise ValueError(f"its keyword number {number} is not one of {self.database}'s")
        return {name: value for name, value in keywords.items() if value}

    def _checked(self, name: str, value: str) -> str:
        if name in self.numbers.split() and not (value.isascii() and value.isdecimal() and len(value) < 10):
            raise ValueError(f"its {name} must be a whole number")
        if name not in self.choices:
            return value
        if choice := self.choices[name].get(_plain(value)):
            return choice
        raise ValueError(f"its {name} must be one of {', '.join(dict.fromkeys(self.choices[name].values()))}")


def _plain(word: str) -> str:
    return "".join(word.lower().replace("-", "").split())


def _choices(*values: str, **others: str) -> dict[str, str]:
    return {_plain(value): value for value in values} | others


SSL_MODES = _choices("verify-full", "verify-ca", "require", "prefer", "allow", "disable")
_FLAG = _choices("yes", "no", true="yes", false="no")
_ENTRA_ID = ("Password", "Integrated", "ServicePrincipal", "MSI", "Default")
_SERVER_AND_LOGON = {
    "Server": "datasource address addr networkaddress host",
    "Database": "initialcatalog db",
    "UID": "userid user username",
    "PWD": "password psw",
    "ConnectTimeout": "connectiontimeout timeout",
}
# A step has one connection of its own.
_POOLING = "pooling minpoolsize maxpoolsize connectionlifetime loadbalancetimeout enlist persistsecurityinfo"

SQL_SERVER = Keywords(
    "SQL Server",
    choices={
        "ApplicationIntent": _choices("ReadOnly", "ReadWrite"),
        # Interactive and Device Code Flow are missing, since nobody is there to answer them.
        "Authentication": _choices(
            "SqlPassword",
            *(f"ActiveDirectory{each}" for each in _ENTRA_ID),
            activedirectorymanagedidentity="ActiveDirectoryMSI",
        ),
        "Encrypt": _FLAG | _choices("strict", mandatory="yes", optional="no"),
        "IpAddressPreference": _choices("IPv4First", "IPv6First", "UsePlatformDefault"),
        "MultiSubnetFailover": _FLAG,
        "TrustServerCertificate": _FLAG,
        "Trusted_Connection": _FLAG | {"sspi": "yes"},
    },
    numbers="""CommandTimeout ConnectTimeout ConnectRetryCount ConnectRetryInterval KeepAlive
        KeepAliveInterval PacketSize Port""",
    texts="Server Database UID PWD HostnameInCertificate ServerCertificate ServerSPN",
    other_names=_SERVER_AND_LOGON | {"Trusted_Connection": "integratedsecurity"},
    # A step reads one result at a time, and the driver sets the two names itself.
    without_effect=f"""{_POOLING} poolblockingperiod connectionreset multipleactiveresultsets
        asynchronousprocessing async applicationname app workstationid wsid""",
    lacking="""AttachDBFilename AttestationProtocol ColumnEncryptionSetting ContextConnection CurrentLanguage
        Driver EnclaveAttestationUrl FailoverPartner FailoverPartnerSPN Language NetworkLibrary Provider
        Replication TransactionBinding TransparentNetworkIPResolution TypeSystemVersion UserInstance""",
)

POSTGRES = Keywords(
    "PostgreSQL",
    choices={
        "ChannelBinding": _choices("require", "prefer", "disable"),
        "SSLMode": SSL_MODES,
        "TargetSessionAttributes": _choices(
            "any", "primary", "standby", "prefer-standby", "read-write", "read-only"
        ),
    },
    numbers="CommandTimeout ConnectTimeout Port",
    texts="Server Database UID PWD ApplicationName Options SearchPath Timezone",
    other_names=_SERVER_AND_LOGON,
    # SSL Mode alone says which certificate is trusted, and the server chooses the kind of logon.
    without_effect=f"""{_POOLING} minimumpoolsize maximumpoolsize connectionidlelifetime
        connectionpruninginterval noresetonclose multiplexing maxautoprepare autoprepareminusages
        readbuffersize writebuffersize socketreceivebuffersize socketsendbuffersize keepalive tcpkeepalive
        tcpkeepalivetime tcpkeepaliveinterval cancellationtimeout includeerrordetail logparameters encoding
        clientencoding trustservercertificate integratedsecurity""",
    lacking="""CheckCertificateRevocation IncludeRealm KerberosServiceName LoadBalanceHosts Passfile
        RequireAuth RootCertificate ServerCompatibilityMode SSLCertificate SSLKey SSLNegotiation
        SSLPassword""",
)

SQLITE = Keywords(
    "SQLite",
    choices={
        "FailIfMissing": _FLAG,
        "ForeignKeys": _FLAG,
        "Mode": _choices("ReadWriteCreate", "ReadWrite", "ReadOnly", "Memory"),
        "ReadOnly": _FLAG,
        "RecursiveTriggers": _FLAG,
    },
    numbers="",
    texts="DataSource",
    other_names={"DataSource": "filename"},
    # A step waits for a lock until its own timeout.
    without_effect="pooling cache version defaulttimeout commandtimeout",
    lacking="JournalMode Password Synchronous Vfs",
)
