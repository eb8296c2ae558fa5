"""Kerberos as on a Windows server, where a stand-in gives SSPI's errors, and the choice of NTLM."""

import socket
import sys
import threading
from types import SimpleNamespace

import pytest
import spnego
from django.utils import timezone
from spnego.exceptions import NativeError, SpnegoError

from executions.connectors.stopping import Stopped
from executions.connectors.transport import LogonDenied, TransportError
from executions.connectors.winrm import outages, tickets
from executions.remote.connection_test import try_connection
from tests.support.machines import register
from workflows.models import Credential, Machine

HOST = "web01.lab.test"
LOGON_DENIED, TARGET_UNKNOWN, NO_AUTHORITY, TIME_SKEW = 0x8009030C, 0x80090303, 0x80090311, 0x80090324
KDC_POLICY = 0x96C73A0C


@pytest.fixture(autouse=True)
def sspi(monkeypatch):
    """Fails with `code`, after calling `meanwhile`. `asked` has the credentials that it was given."""
    state = SimpleNamespace(code=LOGON_DENIED, asked=[], meanwhile=lambda: None)
    outages.outage_for.cache_clear()
    usual_client, usual_resolver = spnego.client, socket.getaddrinfo

    def step():
        state.meanwhile()
        raise SpnegoError(base_error=NativeError("Windows says no", winerror=state.code - 2**32))

    def client(*args, **options):
        if options["protocol"] != "kerberos":
            return usual_client(*args, **options)
        state.asked += args
        return SimpleNamespace(step=step)

    monkeypatch.setattr(spnego, "client", client)
    monkeypatch.setattr(tickets, "HAS_SSPI", True)
    for module in ("gssapi", "krb5"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda _, *args, **more: usual_resolver("127.0.0.1", *args, **more)
    )
    return state


def failure(client, auth, kind=TransportError, **options):
    with client.session(auth=auth, hostname=HOST, **options) as opened, pytest.raises(kind) as raised:
        opened.log_on()
    return raised.value


def method_of_a_logon(client):
    with client.session(auth="negotiate", hostname=HOST) as opened:
        opened.log_on()
    return opened.method


@pytest.mark.parametrize("name", ["LAB\\ada", "ada@lab.test", "ada"])
def test_windows_gets_the_account_and_its_password(client, server, sspi, name):
    failure(client, "kerberos", username=name)

    assert sspi.asked == [spnego.Password(name, server.password)]


@pytest.mark.parametrize("auth", ["kerberos", "negotiate"])
def test_a_refusal_is_a_denied_logon_and_ntlm_does_not_repeat_it(client, server, auth):
    assert "The domain refused the logon" in str(failure(client, auth, LogonDenied))
    assert (server.logons, server.failed_logons) == (0, 0)


@pytest.mark.parametrize(
    ("code", "words", "is_permanent"),
    [
        (TARGET_UNKNOWN, f"knows no service HTTP/{HOST}", True),
        (NO_AUTHORITY, "No domain controller could be reached", False),
        (TIME_SKEW, "too far apart", True),
        (KDC_POLICY, "at this time or from this server", True),
        (0x80090342, "Windows says no", True),
    ],
)
def test_another_failure_is_explained_and_the_default_goes_on_with_ntlm(
    client, server, sspi, code, words, is_permanent
):
    sspi.code = code

    error = failure(client, "kerberos")
    with client.session(auth="negotiate", hostname=HOST) as opened:
        opened.log_on()

    assert words in str(error)
    assert (error.permanent, error.logon_denied) == (is_permanent, False)
    assert (opened.method, opened.fallback_reason, server.logons) == ("ntlm", str(error), 1)


@pytest.mark.parametrize(
    ("name", "host"),
    [("operator", HOST), ("LAB\\operator", "lab.corp.test"), ("LAB\\operator", "127.0.0.1")],
)
def test_the_default_uses_ntlm_for_a_local_account_or_an_address(client, server, sspi, name, host):
    with client.session(name, auth="negotiate", hostname=host) as opened:
        opened.log_on()

    assert (sspi.asked, server.logons) == ([], 1)


def test_where_ntlm_is_off_the_denial_says_what_kerberos_lacks(client, server, monkeypatch):
    monkeypatch.setattr(tickets, "HAS_SSPI", False)
    server.takes_ntlm = False

    assert "Install nodepilot[kerberos]" in str(failure(client, "negotiate", LogonDenied))
    assert server.failed_logons == 1


def test_a_controller_that_gives_no_verdict_leaves_time_for_ntlm(client, server, sspi, monkeypatch):
    ended = threading.Event()
    sspi.meanwhile = ended.wait
    monkeypatch.setattr(tickets, "VERDICT_SECONDS", 0.01)

    error = failure(client, "kerberos")
    method = method_of_a_logon(client)
    ended.set()

    assert "did not answer in time" in str(error)
    assert (error.permanent, method, server.failed_logons) == (False, "ntlm", 0)


def test_hidden_controllers_are_waited_for_once_in_a_while(client, sspi, monkeypatch):
    sspi.code = NO_AUTHORITY
    with monkeypatch.context() as patch:
        patch.setattr(outages, "REMEMBERED_SECONDS", 0)
        method_of_a_logon(client)

    assert [method_of_a_logon(client) for _ in range(3)] == ["ntlm"] * 3
    assert len(sspi.asked) == 2


def test_a_denial_where_ntlm_has_just_worked_is_certain_and_kerberos_comes_first_again(client, sspi):
    sspi.code = NO_AUTHORITY
    method_of_a_logon(client)

    denials = [failure(client, "negotiate", LogonDenied, password="wrong") for _ in range(2)]

    assert ([denial.is_doubtful for denial in denials], len(sspi.asked)) == ([False, True], 2)


@pytest.mark.parametrize(("kerberos_worked", "is_held"), [(True, False), (False, True)])
def test_with_ntlm_off_an_outage_costs_one_logon_and_holds_no_password_that_kerberos_took(
    server, sspi, db, kerberos_worked, is_held
):
    sspi.code, server.takes_ntlm = NO_AUTHORITY, False
    machine = register(server, hostname=HOST)
    Credential.objects.update(kerberos_worked=kerberos_worked, last_logon_at=timezone.now())

    errors = [try_connection(None, Machine.objects.get(pk=machine.pk)).error for _ in range(3)]

    assert ["on hold" in error for error in errors] == [is_held] * 3
    assert (server.failed_logons, Credential.objects.get().held_at is not None) == (1, is_held)

    sspi.code = LOGON_DENIED
    assert "on hold" in try_connection(None, machine).error


def test_a_stop_waits_briefly_for_the_verdict(client, sspi, monkeypatch):
    monkeypatch.setattr(tickets, "GRACE_SECONDS", 60)
    sspi.meanwhile = client.stop.request

    assert failure(client, "kerberos").logon_denied


def test_a_stop_ends_a_call_that_hangs(client, sspi, monkeypatch):
    ended = threading.Event()
    sspi.meanwhile = lambda: client.stop.request() or ended.wait()
    monkeypatch.setattr(tickets, "GRACE_SECONDS", 0)

    failure(client, "kerberos", Stopped)
    ended.set()
