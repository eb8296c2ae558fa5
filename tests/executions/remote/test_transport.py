"""A second transport is one Session class, and a command need not be PowerShell."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from executions.connectors.powershell.locate import executable_for
from executions.connectors.transport import LogonDenied, Output, Session, TransportError
from executions.remote import sessions
from executions.remote.connection_test import DirectCaller, try_connection
from executions.remote.targets import target_for
from tests.support.definitions import chain
from tests.support.engine import run
from tests.support.machines import credential_for, on_target, register
from workflows.models import Credential, Machine

HOST = SimpleNamespace(domain="LAB", username="svc", password="the right password", port=22)


class PipeSession(Session):
    """Runs each command as a process of this machine."""

    name = "pipe"

    @staticmethod
    def reach(endpoint, stop):
        pass

    def log_on(self):
        if self._account.password != HOST.password:
            self._denial = LogonDenied("The pipe refused the logon.")
            raise self._denial

    def run(self, command, before_send):
        program, *arguments = command.argv
        program = executable_for("pwsh") if program == "powershell.exe" else program
        before_send()
        ended = subprocess.run([program, *arguments], input=command.stdin, capture_output=True)
        command.take(Output(ended.stdout, ended.stderr, ended.returncode))
        if not command.is_done:
            raise command.failure(self._endpoint.hostname)

    def close(self):
        pass


class PythonCommand:
    argv = (sys.executable, "-")
    process_id = None
    is_done = is_over_limit = False

    def __init__(self, code):
        self.stdin, self.stdout = code.encode(), b""

    def take(self, output):
        self.stdout += output.stdout
        self.is_done = output.exit_code == 0

    def failure(self, hostname):
        return TransportError(f"Python on {hostname} failed.", "setup")


@pytest.fixture
def machine(transactional_db, monkeypatch):
    monkeypatch.setitem(sessions.TRANSPORTS, "pipe", f"{__name__}.PipeSession")
    register(HOST)
    Machine.objects.update(authentication="pipe")
    return Machine.objects.get()


def test_a_step_runs_over_another_transport(machine):
    step = run(chain(on_target("it", "runScript", {"script": "$answer = 6 * 7; $answer"})))["it"]

    assert (step.status, step.output) == ("Succeeded", "42")


def test_the_lockout_guard_covers_another_transport(machine):
    result = try_connection(None, machine, credential_for(HOST, "a wrong one", name="Wrong"))

    assert result.stage == "logon"
    assert result.error.startswith("The pipe refused the logon. The credential 'Wrong' is now on hold")
    assert Credential.objects.get(held_at__isnull=False).name == "Wrong"


def test_a_command_need_not_be_powershell(machine):
    command = PythonCommand("print(6 * 7)")

    with sessions.logged_on(target_for(machine, None), DirectCaller()) as session:
        session.run(command, lambda: None)
        with pytest.raises(TransportError, match=r"Python on 127\.0\.0\.1 failed"):
            session.run(PythonCommand("1 / 0"), lambda: None)

    assert command.stdout.strip() == b"42"
