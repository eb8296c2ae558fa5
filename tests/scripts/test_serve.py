import ast
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.mark.full
def test_two_first_starts_share_one_set_up_which_is_redone_after_a_move(new_checkout):
    with ThreadPoolExecutor() as threads:
        starts = list(threads.map(new_checkout.run, ["serve.py"] * 2))
    messages = "".join(start.messages for start in starts)
    assert [start.code for start in starts] == [0, 0], messages
    assert [messages.count(step) for step in ("Making", "Installing", "Fetching powershell")] == [1, 1, 1]

    new_checkout.path = new_checkout.path.rename(new_checkout.path.with_name("moved"))
    (report,) = new_checkout.run("serve.py").reports

    assert report["file"] == str(new_checkout.path / "reporter.py")


def test_a_ready_checkout_goes_straight_to_the_server(checkout):
    finished = checkout.run("serve.py", "--port", "8123", EXIT_NODEPILOT="3")

    assert (finished.code, finished.messages) == (3, "")
    assert finished.reports[0]["command"] == ["nodepilot", "serve", "--port", "8123"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no exec")
def test_the_server_takes_over_the_process_so_that_signals_reach_it(checkout):
    finished = checkout.run("serve.py")

    assert finished.reports[0]["pid"] == finished.pid


def test_a_failed_install_starts_nothing_and_keeps_the_environment(checkout):
    pins = checkout.path / "requirements" / "runtime.txt"
    pins.write_text("./no-such-file.whl")
    failed = checkout.run("serve.py")
    pins.write_text("")

    assert (failed.code, failed.reports) == (1, [])
    assert "could not be installed" in failed.messages
    assert checkout.run("serve.py").messages == ""


@pytest.mark.full
@pytest.mark.parametrize("damage", ["pip was interrupted", "pyvenv.cfg is lost"])
def test_a_half_made_environment_is_made_again(checkout, damage):
    state = checkout.path / ".venv" / "nodepilot-setup.json"
    if damage == "pip was interrupted":
        state.write_text(json.dumps(json.loads(state.read_text()) | {"unfinished": "pip"}))
    else:
        (checkout.path / ".venv" / "pyvenv.cfg").unlink()

    finished = checkout.run("serve.py")

    assert finished.code == 0
    assert "Making a virtual environment" in finished.messages


@pytest.mark.full
def test_an_environment_made_by_hand_is_kept(checkout):
    (checkout.path / ".venv" / "nodepilot-setup.json").unlink()

    finished = checkout.run("serve.py")

    assert finished.code == 0
    assert "Making" not in finished.messages


def test_it_starts_without_powershell_and_says_so(checkout):
    shutil.rmtree(checkout.path / ".venv" / "tools" / "powershell")

    finished = checkout.run("serve.py", OFFLINE="1")

    assert (finished.code, len(finished.reports)) == (0, 1)
    assert "Starting without PowerShell" in finished.messages


def test_a_chosen_powershell_is_not_fetched(checkout):
    shutil.rmtree(checkout.path / ".venv" / "tools" / "powershell")

    assert checkout.run("serve.py", NODEPILOT_PWSH="/opt/pwsh").messages == ""


@pytest.mark.parametrize(
    ("pretence", "message"),
    [
        ("sys.version_info = (3, 10, 0)", "needs Python 3.11 or newer"),
        ("sys.modules['ensurepip'] = None", "cannot make virtual environments"),
    ],
)
def test_an_unfit_python_gets_one_plain_message(new_checkout, pretence, message):
    code = f"import sys; {pretence}; sys.path.insert(0, 'scripts'); import serve; serve.main()"

    finished = subprocess.run(
        [sys.executable, "-c", code], cwd=new_checkout.path, capture_output=True, text=True
    )

    assert (finished.returncode, len(finished.stderr.splitlines())) == (1, 1)
    assert message in finished.stderr


@pytest.mark.parametrize("name", ["bootstrap.py", "serve.py", "test.py"])
def test_an_old_python_can_parse_its_way_to_that_message(name):
    assert ast.parse((SCRIPTS / name).read_text(), feature_version=(3, 6)).body
