import re
import socket

import pytest

from executions import verbs
from executions.activities.windows import wait_for_condition
from executions.cluster.inline import driving
from executions.models import Step
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, run, wait_until
from tests.support.file_steps import over_winrm, run_locally
from tests.support.http import Answer, HttpServer

pytestmark = pytest.mark.usefixtures("transactional_db")


def wait(**config):
    return run(chain(node("wait", "waitForCondition", config)))["wait"]


def start(**config):
    return verbs.start(None, publish(chain(node("wait", "waitForCondition", config))))


@pytest.fixture
def site(settings):
    """Answers /NNN with that status, and redirects to /200."""
    settings.NODEPILOT_PROBE_HOSTS = ["127.0.0.1"]
    with HttpServer() as server:
        server.on("*", lambda request: Answer(int(request.path[1:]), headers={"Location": "/200"}))
        yield server.url("")


def test_the_first_probe_is_immediate():
    step = wait(script="$found = 'text'; $found # cast to bool", intervalSeconds=3600)

    elapsed = step.params["elapsedSeconds"]
    assert re.fullmatch(r"\d+\.\d", str(elapsed))
    assert step.output == f"Condition met after 1 attempt(s) in {elapsed}s"
    assert step.params == {"attempts": 1, "elapsedSeconds": elapsed, "lastResult": True}


def test_another_driver_carries_the_wait_on_until_the_path_exists(tmp_path):
    flag = tmp_path / "flag[1]"
    (tmp_path / "flag1").touch()
    with driving():
        execution = start(conditionType="pathExists", path=str(flag), intervalSeconds=1)
        wait_until(Step.objects.filter(reason__startswith="The condition was not met").exists)

    flag.touch()
    with driving():
        step = finish(execution)["wait"]

    assert step.status == "Succeeded"
    assert step.params["attempts"] >= 2


def test_a_path_outside_the_allowed_roots_fails_at_once(settings, tmp_path):
    settings.NODEPILOT_FILE_ROOTS = [str(tmp_path / "allowed")]

    step = wait(conditionType="pathExists", path=str(tmp_path), timeoutSeconds=1)

    assert step.error == f"'{tmp_path}' is outside the folders that NODEPILOT_FILE_ROOTS allows."


def test_a_timeout_reports_the_attempts_and_the_last_error():
    step = wait(script="throw 'not yet'", timeoutSeconds=0, intervalSeconds=3600)

    assert step.error.startswith("Timeout after 0s (1 attempts). Last probe: not yet")
    assert step.params.keys() == {"attempts", "elapsedSeconds", "lastResult"}
    assert step.params["lastResult"] is False


def test_a_probe_that_hangs_is_stopped_at_the_timeout(monkeypatch):
    monkeypatch.setattr(wait_for_condition, "LEAST_PROBE_SECONDS", 0)

    step = wait(script="Start-Sleep 3600", timeoutSeconds=1)

    assert step.error.startswith("Timeout after 1s (1 attempts). Last probe: The probe did not end in time")


def test_a_cancel_stops_the_probe(tmp_path):
    began = tmp_path / "began"
    with driving():
        execution = start(script=f"Set-Content '{began}' ''; Start-Sleep 3600")
        wait_until(began.exists)
        verbs.cancel(None, execution)
        step = finish(execution)["wait"]

    assert (step.status, step.error) == ("Cancelled", "")


def test_a_script_that_does_not_parse_fails_at_once():
    step = wait(script="1 -eq")

    assert (step.status, step.params["attempts"]) == ("Failed", 1)
    assert "(line 1)" in step.error


def test_a_closed_port_is_not_open(closed_port):
    step = wait(conditionType="portOpen", host="localhost", port=closed_port, timeoutSeconds=0)

    assert step.error.endswith("Last probe: The port is closed.")


@pytest.mark.parametrize("status", [302, 503])
def test_a_redirect_or_an_error_is_not_ok(site, status):
    step = wait(conditionType="httpOk", url=f"{site}/{status}", timeoutSeconds=0)

    assert step.error.endswith(f"Last probe: The answer was HTTP {status}.")


@pytest.mark.parametrize("condition", ["portOpen", "httpOk"])
def test_a_host_that_is_not_listed_fails_at_once(site, settings, condition):
    settings.NODEPILOT_PROBE_HOSTS = ["localhost"]

    step = wait(conditionType=condition, url=f"{site}/200", host="127.0.0.1", port=site.rpartition(":")[2])

    assert step.error.startswith("The host '127.0.0.1' may not be probed.")
    assert step.params["attempts"] == 1


@over_winrm
def test_a_script_runs_on_the_target(windows):
    step = windows.step("waitForCondition", script="$env:WINDOWS_STATE", timeoutSeconds=1)

    assert step.params["lastResult"] is True


def test_a_path_is_looked_for_on_the_target(windows, tmp_path):
    step = windows.step("waitForCondition", conditionType="pathExists", path=str(tmp_path), timeoutSeconds=1)

    assert step.params["lastResult"] is True
    assert not windows.server or windows.server.commands_run == 1


@pytest.mark.parametrize(("status", "result"), [("Running", True), ("StartPending", False)])
def test_a_service_must_be_running(windows, status, result):
    windows.seed(services={"Spooler": {"status": status}})
    config = {"conditionType": "serviceRunning", "serviceName": "Spooler", "timeoutSeconds": 0}

    assert windows.step("waitForCondition", **config).params["lastResult"] == result


def test_a_port_is_probed_from_the_target(windows):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = {"host": "LocalHost", "port": str(listener.getsockname()[1]), "timeoutSeconds": 1}

        step = windows.step("waitForCondition", conditionType="portOpen", **config)

    assert step.params["lastResult"] is True
    assert not windows.server or windows.server.commands_run == 1


def test_a_url_is_probed_from_the_target(windows, site):
    step = windows.step("waitForCondition", conditionType="httpOk", url=f"{site}/204", timeoutSeconds=1)

    assert step.params["lastResult"] is True
    assert not windows.server or windows.server.commands_run == 1


@over_winrm
def test_a_lost_connection_counts_as_false(windows):
    windows.server.drop("Create")

    step = windows.step("waitForCondition", script="$true", intervalSeconds=1)

    assert (step.status, step.params["attempts"]) == ("Succeeded", 2)


@over_winrm
def test_a_denied_logon_ends_the_wait_at_once(windows):
    windows.server.password = "changed"

    step = windows.step("waitForCondition", script="$true", retry={"maxAttempts": 3})

    assert "on hold" in step.error
    assert (step.params["attempts"], windows.server.failed_logons) == (1, 1)


def test_any_false_among_a_scripts_outputs_is_false():
    verdicts = {"'checking'; $false": False, "'false'": False, "$true, $false": False, "": False, "0": False}
    verdicts |= {"'checking'; $true": True, "Get-Date": True}

    steps = {
        script: run_locally("waitForCondition", script=f"{script} #", timeoutSeconds=0) for script in verdicts
    }

    assert {script: step.params["lastResult"] for script, step in steps.items()} == verdicts
