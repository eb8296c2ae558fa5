"""What reaches mssql-python from a connection string. The driver is a stand-in that only takes notes."""

import sys
from types import SimpleNamespace

import pytest

from executions.connectors.sql.database import read_connection_string
from executions.connectors.sql.sql_server import SqlServerSession, odbc_string


def sent(text):
    written = odbc_string(read_connection_string("sqlserver", f"Server=s;{text}"))
    return dict(pair.split("=") for pair in written.split(";"))


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("Application Intent=readonly", "ApplicationIntent", "ReadOnly"),
        ("Multi Subnet Failover=True", "MultiSubnetFailover", "yes"),
        ("Authentication=Active Directory Managed Identity", "Authentication", "ActiveDirectoryMSI"),
        ("Authentication=Sql Password;User ID=me;Password=p", "Authentication", "SqlPassword"),
        ("Encrypt=Strict", "Encrypt", "strict"),
        ("Encrypt=Optional", "Encrypt", "no"),
        ("Host Name In Certificate=db.test", "HostnameInCertificate", "{db.test}"),
        ("Server SPN='a}b'", "ServerSPN", "{a}}b}"),
        ("Packet Size=8192", "PacketSize", "8192"),
        ("Network Address=other", "Server", "{other}"),
    ],
)
def test_a_keyword_is_passed_on_as_the_driver_spells_it(text, key, value):
    assert sent(text)[key] == value


def test_entra_id_does_not_become_the_workers_windows_account():
    assert "Trusted_Connection" not in sent("Authentication=Active Directory Default")


def test_what_has_no_effect_is_accepted():
    usual = "Persist Security Info=False;Pooling=False;MultipleActiveResultSets=True;User Instance=false"

    assert sent(usual) == sent("")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Authentication=Active Directory Interactive", "Authentication must be one of SqlPassword"),
        ("Authentication=Active Directory Default;Integrated Security=SSPI", "both"),
        ("Authentication=Active Directory Password", "needs a User ID"),
        ("Password=secret", "needs a User ID"),
        ("ApplicationIntent=Read", "ReadOnly, ReadWrite"),
        ("Encrypt=1", "Encrypt must be one of"),
        ("Connect Timeout=soon", "whole number"),
        ("Failover Partner=b", "does not support its FailoverPartner"),
        ("Column Encryption Setting=Enabled", "ColumnEncryptionSetting"),
        ("UID=me;Password=a;secret=b", "keyword number 4"),
    ],
)
def test_the_rest_is_refused_without_quoting_it(text, words):
    with pytest.raises(ValueError, match=words) as refusal:
        sent(text)

    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(("command", "limit"), [(20, 20), (0, 60), (90, 60)])
def test_the_timeouts_reach_the_driver_as_arguments(monkeypatch, command, limit):
    connection = SimpleNamespace()

    def connect(text, autocommit, timeout):
        connection.text, connection.to_connect = text, timeout
        return connection

    driver = SimpleNamespace(connect=connect, pooling=lambda enabled: None, Error=OSError)
    monkeypatch.setitem(sys.modules, "mssql_python", driver)
    database = read_connection_string("sqlserver", f"Server=s;Connect Timeout=45;Command Timeout={command}")

    SqlServerSession(database, SimpleNamespace(timeout=60, wait_for=lambda call: call()))

    assert (connection.to_connect, connection.timeout) == (45, limit)
    assert "Timeout" not in connection.text
