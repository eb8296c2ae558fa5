import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from executions.activities.contract import Failure
from executions.powershell.pool import close_pool
from executions.stopping import Stopped, StopToken
from tests.support.definitions import chain
from tests.support.engine import wait_until
from tests.support.file_steps import (
    AWKWARD_NAME,
    errors_on_save,
    fails,
    posix_only,
    run_here,
    run_on,
    succeeds,
)
from tests.support.machines import on_target
from tests.support.wsman import WsManServer
from workflows.definition.catalog import catalog
from workflows.definition.validation import validate

pytestmark = posix_only

TYPE = "startProgram"
MIB = 2**20
# A child, and one that has lost its parent and left the session. Each adds its id to the file `ids`.
FAMILY = "(setsid sleep 120 & echo $! >>ids); sleep 120 & echo $! >>ids; echo $$ >>ids; echo begun; wait"
OUTLIVES = 'echo $$ >>ids; until [ -e go ]; do sleep 0.05; done; echo out && echo err >&2 && echo "$1" >done'


def started(folder):
    ids = folder / "ids"
    return [int(pid) for pid in ids.read_text().split()] if ids.exists() else []


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def server(transactional_db):
    with WsManServer() as running:
        yield running


@pytest.fixture
def program(tmp_path):
    """Makes a shell script and the config that runs it. What it lists in `ids` is ended afterwards."""

    def make(code):
        path = tmp_path / AWKWARD_NAME
        path.write_text(f"#!/bin/sh\n{code}\n")
        path.chmod(0o755)
        return {"filePath": path, "workingDirectory": tmp_path}

    yield make
    for pid in started(tmp_path):
        with suppress(psutil.Error):
            if (process := psutil.Process(pid)).cwd() == str(tmp_path):
                process.kill()


def test_waiting_over_winrm(server, tmp_path, program):
    config = program("echo $$ >ids; printf '%s|' \"$@\"; echo; echo ' careful' >&2; exit 3")

    step = run_on(server, TYPE, arguments=f'$(id) "{AWKWARD_NAME}\n*"', successExitCodes="0, 3", **config)

    [pid], stdout = started(tmp_path), f"$(id)|{AWKWARD_NAME}\n*|"
    assert re.fullmatch(
        rf"\[startProgram] PID={pid} ExitCode=3 Duration=\d+ms\n{re.escape(stdout)}", step.output
    )
    assert (step.status, step.error) == ("Succeeded", " careful")
    assert step.params == {
        "exitCode": "3",
        "processId": str(pid),
        "stdout": f"{stdout}\n",
        "stderr": " careful\n",
        "waited": "true",
        "stdoutTruncated": "false",
        "stderrTruncated": "false",
    }


def test_a_program_that_is_not_waited_for_outlives_its_winrm_shell(server, tmp_path, program):
    step = run_on(server, TYPE, waitForExit=False, arguments=f'"{AWKWARD_NAME}"', **program(OUTLIVES))
    (tmp_path / "go").touch()

    wait_until(
        lambda: (tmp_path / "done").exists() and (tmp_path / "done").read_text() == f"{AWKWARD_NAME}\n"
    )
    [pid] = started(tmp_path)
    assert re.fullmatch(
        rf"\[startProgram] PID={pid} \(fire-and-forget, not waited\) Duration=\d+ms", step.output
    )
    assert [step.params[name] for name in ("exitCode", "processId", "waited")] == [
        "(not waited)",
        str(pid),
        "false",
    ]


def test_a_program_that_is_not_waited_for_outlives_the_local_hosts(tmp_path, program):
    pid = int(succeeds(TYPE, waitForExit=False, **program(OUTLIVES)).params["processId"])

    close_pool()
    (tmp_path / "go").touch()

    wait_until(lambda: not is_running(pid))
    assert (tmp_path / "done").exists()


def test_a_timeout_over_winrm_kills_all_that_the_program_started(server, tmp_path, program):
    step = run_on(server, TYPE, timeoutSeconds=1, **program(FAMILY))

    assert step.error == "Timed out after 1 second. The program was killed."
    assert (step.params["stdout"], step.params["exitCode"]) == ("begun\n", "")
    wait_until(lambda: list(map(is_running, started(tmp_path))) == [False] * 3)


def test_a_local_timeout_kills_all_that_the_program_started(tmp_path, program):
    assert fails(TYPE, timeoutSeconds=1, **program(FAMILY)).kind is Failure.TRANSIENT

    wait_until(lambda: list(map(is_running, started(tmp_path))) == [False] * 3)


def test_a_cancel_kills_all_that_the_program_started(tmp_path, program):
    stop = StopToken()
    with ThreadPoolExecutor() as threads:
        step = threads.submit(run_here, TYPE, stop, **program(FAMILY))
        wait_until(lambda: len(started(tmp_path)) == 3)
        stop.request()

    assert isinstance(step.exception(), Stopped)
    assert not any(map(is_running, started(tmp_path)))


def test_another_exit_code_fails_but_keeps_the_outputs(program):
    outcome = fails(TYPE, **program("echo out; echo why >&2; exit 2"))

    assert outcome.error == "The exit code is 2, but successExitCodes is 0.\nwhy"
    assert (outcome.params["exitCode"], outcome.params["stdout"]) == ("2", "out\n")


def test_a_windows_exit_code_may_be_written_unsigned():
    config = catalog[TYPE].Config.model_validate({"filePath": "/a", "successExitCodes": [0, 3221225477]})

    assert (config.accepts(-1073741819), config.accepts(1)) == (True, False)


def test_floods_on_both_pipes_are_read_to_the_end_and_cut(program):
    params = succeeds(TYPE, **program("yes ä | head -c 3000000 >&2; yes a | head -c 3000000")).params

    assert (params["stdout"], params["stderr"]) == ("a\n" * (MIB // 2), "ä\n" * (MIB // 3))
    assert (params["stdoutTruncated"], params["stderrTruncated"]) == ("true", "true")


def test_a_child_that_keeps_the_pipes_open_is_not_waited_for(tmp_path, program):
    params = succeeds(TYPE, **program("sleep 120 & echo $! >ids; echo parent")).params

    assert params["stdout"] == "parent\n"
    assert is_running(*started(tmp_path))


def test_a_program_finds_its_input_empty(program):
    assert succeeds(TYPE, **program("cat; echo end")).params["stdout"] == "end\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp437"])
def test_output_is_decoded_by_its_looks(tmp_path, program, encoding):
    (tmp_path / "text").write_bytes("Grüße\r\n".encode(encoding))

    assert succeeds(TYPE, **program("cat text")).params["stdout"] == "Grüße\r\n"


@pytest.mark.parametrize("waits", [True, False])
def test_a_file_that_is_no_program_cannot_be_started(program, waits):
    config = program("")
    config["filePath"].chmod(0o644)

    assert "could not be started" in fails(TYPE, waitForExit=waits, **config).error


@pytest.mark.parametrize(
    ("key", "message"), [("filePath", "Not a file"), ("workingDirectory", "Not a directory")]
)
def test_a_missing_path_is_named(tmp_path, program, key, message):
    outcome = fails(TYPE, **program("") | {key: tmp_path / "missing"})

    assert outcome.error.startswith(f"{message}: {tmp_path / 'missing'}")


def test_a_bare_name_is_not_searched_for():
    assert "absolute path" in fails(TYPE, filePath="true").error


def test_a_bare_name_is_a_warning_on_save():
    report = validate(chain(on_target("step", TYPE, {"filePath": "cmd.exe"})), catalog)

    assert (report.errors, [problem.code for problem in report.warnings]) == ([], ["relative-program"])


def test_exit_codes_must_be_numbers():
    assert list(errors_on_save(TYPE, filePath="/a", successExitCodes="0,ok")) == ["config.successExitCodes"]


def test_a_program_may_be_a_link(tmp_path, program):
    (tmp_path / "link").symlink_to(program("echo ran")["filePath"])

    assert succeeds(TYPE, filePath=tmp_path / "link").params["stdout"] == "ran\n"


def test_a_program_may_not_be_a_link_once_roots_are_set(tmp_path, program, settings):
    (tmp_path / "link").symlink_to(program("echo ran")["filePath"])
    settings.NODEPILOT_FILE_ROOTS = [str(tmp_path)]

    assert "is a link" in fails(TYPE, filePath=tmp_path / "link").error


def test_shell_execute_is_refused_by_default(tmp_path, program):
    outcome = fails(TYPE, useShellExecute=True, **program("touch ran"))

    assert "NODEPILOT_ALLOW_SHELL_EXECUTE" in outcome.error
    assert not (tmp_path / "ran").exists()


def test_shell_execute_captures_nothing(tmp_path, program, settings):
    settings.NODEPILOT_ALLOW_SHELL_EXECUTE = True

    params = succeeds(TYPE, useShellExecute=True, **program("echo out; touch ran")).params

    assert (params["stdout"], params["exitCode"], (tmp_path / "ran").exists()) == ("", "0", True)
