import ctypes
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from executions.connectors.stopping import Stopped
from executions.connectors.transport import AccessDenied, Account, LogonDenied, QuotaExceeded, TransportError
from executions.connectors.winrm import connection, session
from executions.connectors.winrm.session import WinRmSession
from tests.support.wsman import soap

on_both_transports = pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])


@on_both_transports
def test_a_session_logs_on_once_and_closes_its_shell(serve, tls):
    client = serve(tls=tls)

    with client.session() as opened:
        opened.log_on()
        assert client.server.open_shells == 1

    assert (client.server.logons, client.server.open_shells) == (1, 0)


@on_both_transports
def test_a_wrong_password_costs_one_failed_logon_however_often_it_is_asked(serve, tls):
    client = serve(tls=tls)

    with client.session(password="not the password") as opened:
        for _ in range(2):
            with pytest.raises(LogonDenied) as raised:
                opened.log_on()

    assert (client.server.failed_logons, client.server.logons) == (1, 0)
    assert (raised.value.stage, raised.value.permanent) == ("logon", True)
    assert "not the password" not in str(raised.value)


@on_both_transports
def test_an_account_without_rights_is_denied_access_not_its_logon(serve, tls):
    client = serve(tls=tls)

    with client.session(client.server.denied_username) as opened, pytest.raises(AccessDenied) as raised:
        opened.log_on()

    assert (raised.value.stage, raised.value.permanent, raised.value.logon_denied) == ("access", True, False)
    assert (client.server.logons, client.server.failed_logons) == (1, 0)


def test_a_full_host_can_be_tried_again_without_another_logon(client, server):
    server.max_shells = 1
    with client.session() as first, client.session() as second:
        first.log_on()
        with pytest.raises(QuotaExceeded) as raised:
            second.log_on()
        first.close()
        second.log_on()

    assert (raised.value.stage, raised.value.permanent) == ("quota", False)
    assert (server.logons, server.most_open_shells) == (2, 1)


def test_another_fault_is_passed_on_in_the_hosts_words(client, server):
    server.fail("Create", soap.INVALID_PARAMETER, "Remote shells are\n switched off.")

    with client.session() as opened, pytest.raises(TransportError, match="shells are switched off") as raised:
        opened.log_on()

    assert raised.value.stage == "setup"


def test_a_host_that_hangs_is_given_up_on(monkeypatch, client, server):
    monkeypatch.setattr(session, "LOGON_SECONDS", 0.5)
    server.hang("Create")

    with client.session() as opened, pytest.raises(TransportError, match="in time") as raised:
        opened.log_on()

    assert not raised.value.permanent


def test_the_time_in_which_this_process_cannot_run_is_not_held_against_the_host(monkeypatch, client, server):
    def starve(perform):
        ctypes.PyDLL(None).usleep(3_100_000)  # Keeps the GIL, and so holds up every thread.
        time.sleep(0.2)
        return perform()

    monkeypatch.setattr(session, "LOGON_SECONDS", 3)
    server.intercept("Create", starve)

    with client.session() as opened:
        opened.log_on()

        assert (server.logons, server.open_shells) == (1, 1)


def test_a_stop_ends_a_logon_that_hangs(monkeypatch, client, server):
    monkeypatch.setattr(connection, "GRACE_SECONDS", 0.1)
    server.intercept("Create", lambda perform: client.stop.request() or server.stay_silent())

    with client.session() as opened, pytest.raises(Stopped):
        opened.log_on()


def test_a_stop_during_the_logon_leaves_no_shell(client, server):
    server.intercept("Create", lambda perform: client.stop.request() or perform())

    with pytest.raises(Stopped):
        client.run("1")

    assert server.actions == ["Create", "Delete"]


def test_an_answer_in_the_clear_is_not_believed(client, server):
    server.encrypts_answers = False

    with client.session() as opened, pytest.raises(TransportError, match="without encryption"):
        opened.log_on()


@pytest.mark.parametrize(
    ("auth", "account"),
    [("negotiate", None), *((auth, Account("LAB\\someone", "")) for auth in ("ntlm", "kerberos"))],
)
def test_a_logon_without_a_password_is_a_setup_error(client, server, auth, account):
    with (
        WinRmSession(client.endpoint(auth=auth), account, client.stop) as opened,
        pytest.raises(TransportError) as raised,
    ):
        opened.log_on()

    assert (raised.value.stage, raised.value.permanent, server.failed_logons) == ("setup", True, 0)


@pytest.mark.parametrize(("auth", "module"), [("kerberos", "gssapi"), ("credssp", "requests_credssp")])
def test_a_missing_extra_is_named(monkeypatch, client, auth, module):
    monkeypatch.setitem(sys.modules, module, None)

    with client.session(auth=auth) as opened, pytest.raises(TransportError) as raised:
        opened.log_on()

    assert f"nodepilot[{auth}]" in str(raised.value)
    assert (raised.value.stage, raised.value.permanent) == ("setup", True)


def test_an_account_does_not_show_its_password():
    assert "hunter2" not in repr(Account("someone", "hunter2"))


def test_fifty_machines_hold_a_shell_each_at_once(serve):
    client = serve(hosts=[f"127.0.0.{number}" for number in range(1, 51)])
    everyone = Barrier(50, timeout=60)

    def visit(host):
        with client.session(hostname=host) as opened:
            opened.log_on()
            everyone.wait()

    with ThreadPoolExecutor(50) as pool:
        list(pool.map(visit, client.server.hosts))

    assert (client.server.logons, client.server.most_open_shells, client.server.open_shells) == (50, 50, 0)
