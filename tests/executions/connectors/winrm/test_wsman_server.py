"""The test server itself, mostly as pypsrp sees it: a client that shares no WS-Man code with ours."""

from contextlib import closing

import pytest
from pypsrp.exceptions import AuthenticationError, WinRMTransportError, WSManFaultError
from pypsrp.shell import Process, SignalCode, WinRS
from pypsrp.wsman import WSMan

from tests.support.wsman import soap


def connect(server, **options):
    options = {"auth": "ntlm", "cert_validation": False, "no_proxy": True, **options}
    account = {"username": server.username, "password": server.password}
    return closing(WSMan("127.0.0.1", port=server.port, ssl=server.tls, **account, **options))


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_pypsrp_runs_a_command(serve, tls):
    server = serve(tls=tls, environment={"GREETING": "Grüße"}).server
    code = "'$env:GREETING + @($input)[0]; [Console]::Error.Write(7); exit 3'"

    with connect(server) as wsman, WinRS(wsman) as shell:
        process = Process(shell, "powershell.exe", ["-NoProfile", "-Command", code])
        process.begin_invoke()
        process.send(b"!\n")
        process.end_invoke()
        process.signal(SignalCode.TERMINATE)

    assert (process.stdout.decode(), process.stderr, process.rc) == ("Grüße!\n", b"7", 3)
    assert (server.logons, server.commands_run, server.open_shells) == (1, 1, 0)


def test_plain_http_without_encryption_is_refused(server):
    with connect(server, encryption="never") as wsman, pytest.raises(AuthenticationError):
        WinRS(wsman).open()


def test_tls_without_channel_binding_is_refused(serve):
    server = serve(tls=True).server

    with connect(server, negotiate_send_cbt=False) as wsman, pytest.raises(AuthenticationError):
        WinRS(wsman).open()


def test_a_long_command_line_is_refused(server):
    with connect(server) as wsman, WinRS(wsman) as shell, pytest.raises(WSManFaultError) as raised:
        Process(shell, "powershell.exe", ["x" * 8200]).begin_invoke()

    assert raised.value.code == soap.LINE_TOO_LONG


def test_a_large_envelope_is_refused(server):
    with connect(server) as wsman, WinRS(wsman) as shell, pytest.raises(WinRMTransportError, match="413"):
        shell.send("stdin", b"x" * 150_000, soap.new_id())


def test_scripts_cannot_reach_the_real_power_commands(client):
    # Looked up, never called.
    reply = client.run(
        "'Restart-Computer', 'Microsoft.PowerShell.Management\\Stop-Computer' |"
        " ForEach-Object { (Get-Command $_).CommandType }; (Get-Command shutdown).Source"
    )

    *kinds, shutdown = reply.output.splitlines()
    assert kinds == ["Function", "Function"]
    assert "/wsman-" in shutdown


def test_a_profiles_functions_win_over_cmdlets(serve, tmp_path):
    profile = tmp_path / "StandIns.psm1"
    profile.write_text("function Get-Date { 'today' }; function Restart-Computer { 'pretended' }")

    reply = serve(profile=profile).run("Get-Date; (Get-Command Restart-Computer).Source")

    assert reply.output == "today\nStandIns"
