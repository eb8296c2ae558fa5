"""`nodepilot check-machine`, against the WS-Man server with stand-ins for Windows' parts."""

import io
import signal
from datetime import UTC, datetime

import pytest
from django.core.management import CommandError, call_command

from executions.cluster.inline import driving
from nodepilot.operations.machine_check.checks import CHECKS
from nodepilot.operations.machine_check.report import Report, run_checks
from nodepilot.operations.machine_check.steps import CheckFailed, CheckSkipped, Steps, expect
from tests.support.engine import wait_until
from tests.support.machines import credential_for, register
from tests.support.windows import STAND_INS, Windows
from tests.support.wsman import WsManServer
from workflows.models import Credential

# The checks' command lines mean the same to a Unix shell.
CMD = '#!/bin/sh\nfindstr() { grep "^$2"; }\nshift\neval "$*"\n'


@pytest.fixture
def temp(tmp_path):
    (folder := tmp_path / "temp").mkdir()
    return folder


@pytest.fixture
def server(tmp_path, temp):
    (cmd := tmp_path / "cmd.exe").write_text(CMD)
    cmd.chmod(0o755)
    state = tmp_path / "windows.json"
    environment = {"WINDOWS_STATE": str(state), "ComSpec": str(cmd), "TMPDIR": str(temp)}
    with WsManServer(environment=environment, profile=STAND_INS) as server:
        event = {"time": datetime.now(UTC).isoformat(), "id": 1, "source": "Disk", "message": "Private."}
        system = {"Caption": "Microsoft Windows Server", "LastBootUpTime": "2030-01-31T03:00:00"}
        methods = {"EnumKey": {"hDefKey": "UInt32", "sSubKeyName": "String"}}
        server.windows = Windows(server, state)
        server.windows.seed(
            services={"WinRM": {"status": "Running", "startType": "Automatic"}},
            registry={
                r"HKEY_LOCAL_MACHINE\SOFTWARE\Microsoft\Windows NT\CurrentVersion": {
                    "CurrentBuild": ["String", "20348"]
                }
            },
            wmi={
                r"root\cimv2:Win32_OperatingSystem": {"instances": [system]},
                r"root\cimv2:StdRegProv": {"instances": [], "methods": methods, "returns": 0},
            },
            events={"System": [event | {"record": number, "broken": number == 3} for number in (1, 2, 3)]},
        )
        yield server


@pytest.fixture
def installed(installation, server):
    """An installation that has the server as the machine "web01"."""
    code = f"""if True:
        from types import SimpleNamespace
        from tests.support.machines import register
        fields = dict(domain="LAB", username="operator", password={server.password!r}, port={server.port})
        register(SimpleNamespace(**fields), name="web01")"""
    assert installation.command("shell", "-c", code).stderr == ""
    return installation


def left_in(temp):
    return [path.name for path in temp.glob("NodePilot*")]


@pytest.mark.full
def test_every_check_passes_and_nothing_is_left_or_changed(installed, server, temp):
    installed.configure(FILE_ROOTS="/nowhere")
    parts = ("services", "registry", "tasks", "events", "power")
    before = [server.windows[part] for part in parts]

    process = installed.start("check-machine", "web01")
    code = process.popen.wait(900)

    assert process.output.endswith(f"{len(CHECKS) + 3} passed, 0 failed, 0 skipped\n"), process.output
    assert (code, left_in(temp), server.open_shells) == (0, [], 0)
    assert "\nPowerShell  7." in process.output
    assert "\nLogon       ntlm (not Kerberos: " in process.output
    assert not any(text in process.output for text in (server.password, "Private."))
    assert [server.windows[part] for part in parts] == before
    for table in ("workflows_workflow", "executions_execution"):
        assert installed.sql(f"SELECT count(*) FROM {table}") == [(0,)]


@pytest.mark.full
def test_an_interrupt_removes_the_folder(installed, temp):
    process = installed.start("check-machine", "web01")
    wait_until(lambda: left_in(temp), 600, "the temporary folder")

    assert process.stop(signal.SIGINT) == 130
    assert "It was interrupted." in process.output
    assert left_in(temp) == []


@pytest.mark.full
def test_a_denial_halfway_is_the_only_one_and_fails_the_command(installed, server):
    server.intercept("Delete", lambda perform: setattr(server, "password", "changed") or perform(), skip=1)

    ended = installed.command("check-machine", "web01")

    assert (ended.returncode, server.failed_logons) == (1, 1)
    assert ended.stdout.endswith(f"2 passed, 1 failed, {len(CHECKS) - 1} skipped\n")


def test_each_verdict_has_its_reason_and_the_folder_goes_after_a_failure(server, temp, transactional_db):
    def the_sum_is_right(steps):
        expect(f"The sum in {len(left_in(temp)) if steps.folder else 0} folder", 5, 4)

    def the_moon_is_full(steps):
        raise CheckSkipped("It is day.")

    lines = []
    steps = Steps(register(server))
    steps.facts = {"system": "Windows", "culture": "de-AT", "powershell": "5.1", "temp": str(temp)}
    with driving():
        run_checks(steps, [the_sum_is_right, the_moon_is_full], Report(lines.append))

    assert lines[3:] == [
        "FAILED      the sum is right",
        "            The sum in 1 folder: expected 4, but got 5.",
        "skipped     the moon is full",
        "            It is day.",
        "passed      the temporary folder is removed",
    ]
    assert left_in(temp) == []


@pytest.mark.full
def test_a_parent_folder_that_is_missing_is_not_made(server, temp, transactional_db):
    steps = Steps(register(server), str(temp / "missing"))

    with driving(), pytest.raises(CheckFailed, match="There is no folder"):
        _ = steps.folder

    assert not (temp / "missing").exists()


def test_a_wrong_password_is_tried_once_however_often_the_command_runs(server, transactional_db):
    register(server)
    credential_for(server, "a wrong password", name="Old")
    output = io.StringIO()

    for _ in range(2):
        with pytest.raises(SystemExit, match="1"):
            call_command("check_machine", "target", credential="old", stdout=output)

    assert (server.failed_logons, Credential.objects.exclude(held_at=None).get().name) == (1, "Old")
    assert output.getvalue().count("0 passed, 1 failed, 1 skipped") == 2
    assert "refused the logon" in output.getvalue()
    assert "a wrong password" not in output.getvalue()


def test_an_unknown_machine_is_refused(db):
    with pytest.raises(CommandError, match="There is no machine 'web01'") as raised:
        call_command("check_machine", "web01")

    assert raised.value.returncode == 2
