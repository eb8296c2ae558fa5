import random
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from executions.activities.contract import Failure
from executions.connectors.powershell.pool import close_pool
from executions.connectors.stopping import Stopped, StopToken
from tests.support.definitions import chain
from tests.support.engine import wait_until
from tests.support.file_steps import (
    AWKWARD_NAME,
    errors_on_save,
    fails,
    posix_only,
    run_here,
    run_on,
    run_with,
    succeeds,
    warnings_on_save,
)
from tests.support.machines import on_target
from tests.support.wsman import WsManServer
from workflows.definition.catalog import catalog
from workflows.definition.templates import Placeholder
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
        "exitCode": 3,
        "processId": pid,
        "stdout": f"{stdout}\n",
        "stderr": " careful\n",
        "waited": True,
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
        None,
        pid,
        False,
    ]


def test_a_program_that_is_not_waited_for_outlives_the_local_hosts(tmp_path, program):
    pid = int(succeeds(TYPE, waitForExit=False, **program(OUTLIVES)).params["processId"])

    close_pool()
    (tmp_path / "go").touch()

    wait_until(lambda: not is_running(pid))
    assert (tmp_path / "done").exists()


@pytest.mark.full
def test_a_timeout_over_winrm_kills_all_that_the_program_started(server, tmp_path, program):
    step = run_on(server, TYPE, timeoutSeconds=1, **program(FAMILY))

    assert step.error == "Timed out after 1 second. The program was killed."
    assert (step.params["stdout"], step.params["exitCode"]) == ("begun\n", None)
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
    assert (outcome.params["exitCode"], outcome.params["stdout"]) == (2, "out\n")


def test_a_windows_exit_code_may_be_written_unsigned():
    config = catalog[TYPE].Config.model_validate({"filePath": "/a", "successExitCodes": [0, 3221225477]})

    assert (config.accepts(-1073741819), config.accepts(1)) == (True, False)


def test_floods_on_both_pipes_come_back_whole(program):
    params = succeeds(
        TYPE, **program("yes ä 2>&- | head -c 1500000 >&2; yes a 2>&- | head -c 1500000")
    ).params

    assert (params["stdout"], params["stderr"]) == ("a\n" * 750_000, "ä\n" * 500_000)


def test_output_past_the_limit_fails_after_the_program_has_finished_its_work(tmp_path, program):
    outcome = fails(TYPE, result_limit=MIB, **program("yes a | head -c 600000; touch done"))

    assert outcome.error.startswith("The program's stdout is over the limit of 0.5 MiB")
    assert (outcome.kind, "stdout" in outcome.params) == (Failure.PERMANENT, False)
    assert (tmp_path / "done").exists()


def test_the_steps_encoding_decides(tmp_path, program):
    (tmp_path / "text").write_bytes("Привет".encode("cp866"))

    assert succeeds(TYPE, encoding="cp866", **program("cat text")).params["stdout"] == "Привет"
    assert "stdout is not UTF-8 text" in fails(TYPE, encoding="utf-8", **program("cat text")).error
    assert list(errors_on_save(TYPE, filePath="/a", encoding="base64")) == ["config.encoding"]


def test_binary_output_is_not_passed_on_as_text(tmp_path, program):
    (tmp_path / "text").write_bytes(bytes(range(256)))

    assert "stdout is not text" in fails(TYPE, **program("cat text")).error


def test_a_star_accepts_every_exit_code(program):
    assert succeeds(TYPE, successExitCodes="*", **program("exit 7")).params["exitCode"] == 7


def test_a_random_value_reaches_a_program_as_exactly_that_one_argument(program):
    chance = random.Random(16)
    alphabet = [*'\\\\""  \t\n\'a-=%#*;ü時😀\u00a0', "$(id)", "C:"]
    # Each place as it is written, and as the program is to receive it.
    places = [
        ("§", "§"),
        ('"§"', "§"),
        ("--key=§", "--key=§"),
        ('KEY="a §"', "KEY=a §"),
        (r"C:\dir\§\a.txt", r"C:\dir\§\a.txt"),
        (r'"C:\a b\§"', r"C:\a b\§"),
        ("§§", "§§"),
        ('"a"§"b"', "a§b"),
        ('"§"§', "§§"),
        ('"§""§"', '§"§'),
        (r'"\"§\""', '"§"'),
    ]
    pieces, expected = [], []
    for written, received in places * 100:
        value = "".join(chance.choices(alphabet, k=chance.randrange(6)))
        pieces += [
            Placeholder(0, 0, value) if part == "§" else part for part in re.split("(§)", f"{written} ")
        ]
        expected.append(received.replace("§", value))
    config = program("printf '%s\\0' \"$@\"")
    line = catalog[TYPE].escapers({"filePath": "/a"})["arguments"](pieces)

    stdout = succeeds(TYPE, arguments=line, encoding="utf-8", **config).params["stdout"]

    assert stdout.split("\0")[:-1] == expected


def test_a_run_hands_a_shell_any_value_as_a_positional_argument(transactional_db):
    step = run_with(
        {"a": AWKWARD_NAME}, TYPE, filePath="/bin/sh", arguments=r'-c "echo \"$1\"" sh {{manual.a}}'
    )

    assert step.params["stdout"] == f"{AWKWARD_NAME}\n"


def test_a_run_refuses_a_value_that_a_shell_would_read_as_code(transactional_db, tmp_path):
    config = {"filePath": "/bin/sh", "arguments": '-c "echo {{manual.a}}"', "workingDirectory": tmp_path}

    step = run_with({"a": "x;touch ran"}, TYPE, **config)

    assert "{{manual.a}} holds a character that sh -c reads as code" in step.error
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "codes"),
    [
        ("/q {{manual.a}}", ["unquoted-argument"]),
        ('/q "{{manual.a}}" {{manual.b | raw}} /x:{{manual.c}}', []),
        ("{{manual.a}}", []),
    ],
)
def test_a_template_that_may_hold_several_arguments_is_a_warning(arguments, codes):
    assert warnings_on_save(TYPE, filePath="/a", arguments=arguments) == codes


def test_a_child_that_keeps_the_pipes_open_is_not_waited_for(tmp_path, program):
    params = succeeds(TYPE, **program("sleep 120 & echo $! >ids; echo parent")).params

    assert params["stdout"] == "parent\n"
    assert is_running(*started(tmp_path))


def test_a_program_finds_its_input_empty(program):
    assert succeeds(TYPE, **program("cat; echo end")).params["stdout"] == "end\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp437", "cp1252"])
def test_output_is_decoded_by_its_looks(tmp_path, program, encoding):
    (tmp_path / "text").write_bytes("Größe: 12 MB\r\n".encode(encoding))

    assert succeeds(TYPE, **program("cat text")).params["stdout"] == "Größe: 12 MB\r\n"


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

    assert (params["stdout"], params["exitCode"], (tmp_path / "ran").exists()) == ("", 0, True)
