"""Stops and lost connections."""

import math

import pytest

from executions.connectors.stopping import Stopped
from executions.connectors.transport import LogonDenied, OutcomeUnknown, StopNotConfirmed, TransportError
from executions.connectors.winrm import connection, session
from tests.support.wsman import soap

# Ctrl+C does not reach a blocking .NET call.
BLOCKS_WITH_A_CHILD = "$null = Start-Process sleep 600; 'working'; [Threading.Thread]::Sleep(-1)"
SLEEPS = "'working'; Start-Sleep 600"
TWO_CHUNKS = f"# {'x' * 80_000}"


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(connection, "POLL_SECONDS", 1)


def test_a_stop_ends_the_script_its_children_and_the_shell(client, server):
    client.once_it_says("working", client.stop.request)

    with pytest.raises(Stopped):
        client.run(BLOCKS_WITH_A_CHILD)

    assert (client.reply.output, server.logons, client.leftovers()) == ("working", 1, (0, []))


def test_a_stop_just_after_sending_leaves_nothing(client, server):
    server.intercept("Send", lambda perform: client.stop.request() or perform())

    with pytest.raises(Stopped):
        client.run(BLOCKS_WITH_A_CHILD)

    assert client.leftovers() == (0, [])


def test_backing_out_before_the_last_bytes_runs_nothing(client, server, tmp_path):
    def back_out():
        raise Stopped

    with pytest.raises(Stopped):
        client.run(f"New-Item '{tmp_path}/ran' {TWO_CHUNKS}", before_send=back_out)

    assert server.actions == ["Create", "Command", "Send", "Signal", "Delete"]
    assert (client.leftovers(), list(tmp_path.iterdir())) == ((0, []), [])


def test_ctrl_c_stops_the_script_where_no_second_command_may_start(client, server):
    server.fail("Command", soap.TOO_MANY_OPERATIONS, skip=1)
    client.once_it_says("working", client.stop.request)

    with pytest.raises(Stopped):
        client.run(SLEEPS)

    assert client.leftovers() == (0, [])


def test_a_stop_reconnects_when_its_request_hangs(monkeypatch, client, server):
    monkeypatch.setattr(connection, "GRACE_SECONDS", 0.1)
    client.once_it_says("working", lambda: client.stop.request() or server.stay_silent())

    with pytest.raises(Stopped):
        client.run(SLEEPS)

    assert (server.logons, client.leftovers()) == (2, (0, []))


def test_a_stop_that_the_host_does_not_answer_is_not_confirmed(monkeypatch, client, server):
    monkeypatch.setattr(session, "HALT_SECONDS", 0.5)
    monkeypatch.setattr(session, "CLOSE_SECONDS", 1)
    server.hang("Command", skip=1, times=math.inf)
    server.hang("Signal", times=math.inf)
    client.once_it_says("working", client.stop.request)

    with pytest.raises(StopNotConfirmed, match="may still be running") as raised:
        client.run(SLEEPS)

    assert raised.value.stage == "stop"


def test_signals_that_are_accepted_without_effect_confirm_nothing(monkeypatch, client, server):
    monkeypatch.setattr(session, "HALT_SECONDS", 2.5)
    server.fail("Command", soap.FILE_NOT_FOUND, skip=1)
    server.intercept("Signal", lambda perform: "<rsp:SignalResponse/>", times=math.inf)
    client.once_it_says("working", client.stop.request)

    with pytest.raises(StopNotConfirmed):
        client.run(SLEEPS)

    assert server.open_shells == 0


@pytest.mark.parametrize("action", ["Command", "Send"])
def test_a_drop_before_the_last_bytes_is_an_ordinary_failure(client, server, action):
    server.drop(action, performed=True)

    with pytest.raises(TransportError) as raised:
        client.run(TWO_CHUNKS)

    assert (type(raised.value), raised.value.stage, raised.value.permanent) == (
        TransportError,
        "connection",
        False,
    )
    assert (client.sends, client.leftovers()) == (0, (0, []))


@pytest.mark.parametrize("arrived", [False, True])
def test_a_drop_with_the_last_bytes_is_an_unknown_outcome_and_nothing_is_sent_again(client, server, arrived):
    server.drop("Send", performed=arrived)

    with pytest.raises(OutcomeUnknown):
        client.run(SLEEPS)

    assert (server.actions.count("Send"), server.commands_run, client.leftovers()) == (1, 1, (0, []))


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_a_drop_in_mid_script_keeps_the_output_and_cleans_up_with_one_logon(serve, tls):
    client = serve(tls=tls)
    client.once_it_says("working", client.server.drop_connections)

    with pytest.raises(OutcomeUnknown, match="no longer running") as raised:
        client.run(BLOCKS_WITH_A_CHILD)

    assert (client.reply.output, raised.value.logon_denied) == ("working", False)
    assert (client.server.logons, client.leftovers()) == (2, (0, []))


def test_a_password_changed_in_mid_script_costs_one_failed_logon(client, server):
    def change_and_drop():
        server.password = "new"
        server.drop_connections()

    client.once_it_says("working", change_and_drop)

    with pytest.raises(OutcomeUnknown, match="may still be running") as raised:
        client.run(SLEEPS)

    assert (raised.value.logon_denied, server.failed_logons) == (True, 1)


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_a_connection_closed_while_idle_does_not_log_on_unasked(serve, tls):
    client = serve(tls=tls)
    with client.session() as opened:
        opened.log_on()
        client.server.password = "new"
        client.server.drop_connections()
        with pytest.raises(LogonDenied):
            client.run("1", session=opened)

    assert (client.server.failed_logons, client.sends) == (1, 0)


def test_a_drop_during_the_clean_up_does_not_spoil_the_result(client, server):
    server.drop("Delete")

    assert client.run("'done'").output == "done"
    assert client.leftovers() == (0, [])


def test_a_logon_denied_during_the_clean_up_can_be_read_from_the_session(client, server):
    with client.session() as opened:
        opened.log_on()
        server.password = "new"
        server.drop_connections()

    assert (opened.logon_denied, server.failed_logons) == (True, 1)
