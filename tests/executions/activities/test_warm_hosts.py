"""What one script leaves in its host must not reach another workflow, or the next attempt."""

import psutil
import pytest

from executions import verbs
from executions.cluster.inline import driving
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, run, wait_until
from tests.support.file_steps import run_remotely

pytestmark = pytest.mark.usefixtures("transactional_db", "real_hosts")


def script(id, text, **config):
    return node(id, "runScript", {"script": text, **config})


def opening(path):
    return f"$file = [IO.File]::Open('{path}', 'OpenOrCreate', 'ReadWrite', 'None')"


def powershells():
    ours = psutil.Process().children(recursive=True)
    return {
        each.pid for each in psutil.process_iter(["name"]) if each in ours and each.info["name"] == "pwsh"
    }


def test_a_workflow_keeps_its_host_and_the_next_one_gets_the_spare():
    look = "$PID; $PSStyle.Progress.MaxWidth; [AppDomain]::CurrentDomain.GetData('left')"
    leave = "$PSStyle.Progress.MaxWidth = 77; [AppDomain]::CurrentDomain.SetData('left', 'behind')"
    first = publish(chain(script("s", f"{leave}; {look}")), "First")
    second = publish(chain(script("s", look)), "Second")
    others = powershells()

    with driving():
        assert powershells() <= others
        own = finish(verbs.start(None, first))["s"].output.split()
        spares = wait_until(lambda: powershells() - others - {int(own[0])})
        outputs = [finish(verbs.start(None, each))["s"].output.split() for each in (second, first)]

    assert own[1:] == ["77", "behind"]
    assert int(outputs[0][0]) in spares
    assert (outputs[0][1:], outputs[1]) == (["120"], own)


@pytest.mark.parametrize("failure", [pytest.param("throw 'no'", marks=pytest.mark.full), "exit 3"])
def test_a_failed_script_ends_its_host_before_it_is_tried_again(tmp_path, failure):
    tried = f"'{tmp_path / 'tried'}'"
    text = f"if (Test-Path {tried}) {{ return [AppDomain]::CurrentDomain.GetData('left') }}\n"
    text += f"1 > {tried}; [AppDomain]::CurrentDomain.SetData('left', 'behind'); {failure}"

    step = run(chain(script("s", text, retry={"maxAttempts": 2, "initialDelayMs": 0})))["s"]

    assert (step.status, step.attempt_count, step.output) == ("Succeeded", 2, "")


def test_a_script_that_succeeds_leaves_no_file_open(tmp_path):
    opens = opening(tmp_path / "file")
    texts = [
        opens,
        f"function f {{ {opens}; exit }}; f",
        f"{opens}; [AppDomain]::CurrentDomain.SetData('f', $file)",
        opens,
    ]

    finished = run(chain(*(script(f"s{n}", text) for n, text in enumerate(texts))))

    assert [finished[f"s{n}"].status for n in range(4)] == ["Succeeded"] * 4


def test_an_exit_code_that_the_step_accepts_keeps_the_host():
    finished = run(chain(script("a", "$PID; exit 3", successExitCodes="3"), script("b", "$PID")))

    assert finished["a"].output == finished["b"].output


def test_one_of_our_own_scripts_that_fails_ends_its_host_too(tmp_path):
    missing = node("hash", "fileHash", {"path": str(tmp_path / "none")}, targetMachineId="localhost")

    finished = run(chain(script("s", "$PID"), missing))

    assert finished["hash"].status == "Failed"
    assert not psutil.pid_exists(int(finished["s"].output))


@pytest.mark.full
def test_a_script_on_a_machine_has_a_process_for_each_attempt(tmp_path):
    text = f"{opening(tmp_path / 'file')}; if (-not $file.Length) {{ $file.SetLength(1); throw 'no' }}"

    step = run_remotely("runScript", script=text, retry={"maxAttempts": 2, "initialDelayMs": 0})

    assert (step.status, step.attempt_count) == ("Succeeded", 2)
