"""shutdown.exe is a stand-in that only takes notes."""

import socket

import psutil
import pytest

from executions.activities.windows import power_management
from executions.activities.windows.power_management import is_this_server
from tests.support.file_steps import errors_on_save, over_winrm
from tests.support.windows import AWKWARD_NAME


@pytest.fixture
def allowed(settings):
    """The test server listens on loopback, so it counts as the NodePilot server."""
    settings.NODEPILOT_ALLOW_SERVER_POWER = True


@over_winrm
def test_shutdown_passes_its_delay_and_message_as_they_are(windows, allowed):
    message = f'{AWKWARD_NAME} \\" /r C:\\'

    step = windows.step("powerManagement", action="shutdown", delaySeconds=60, message=message)

    assert (step.status, step.params) == ("Succeeded", {})
    assert windows["power"] == ["/s", "/t", "60", "/f", "/c", message]


def test_without_force_no_program_is_forced_to_close(windows, allowed):
    refused = errors_on_save("powerManagement", action="restart", delaySeconds=60, force=False)
    assert "Windows forces after any delay" in refused["config.force"]

    windows.step("powerManagement", action="restart", force=False)
    assert windows["power"] == ["/r", "/t", "0"]


@over_winrm
def test_another_machine_restarts_after_it_has_answered_and_by_force_without_the_setting(
    windows, monkeypatch
):
    monkeypatch.setattr(power_management, "is_this_server", lambda hostname: False)

    step = windows.step("powerManagement", action="restart")

    assert (step.status, windows["power"]) == ("Succeeded", ["/r", "/t", "5", "/f"])


def test_a_delay_of_zero_is_taken_as_written(windows, allowed):
    windows.step("powerManagement", action="restart", delaySeconds=0)

    assert windows["power"] == ["/r", "/t", "0", "/f"]


def test_hibernate_takes_no_options(windows, allowed):
    step = windows.step("powerManagement", action="hibernate", delaySeconds=5, force=False, message="unused")

    assert (step.status, windows["power"]) == ("Succeeded", ["/h"])


def test_abort_cancels_what_is_pending(windows):
    windows.seed(power=["/s"])

    step = windows.step("powerManagement", action="abort")

    assert (step.status, windows["power"]) == ("Succeeded", None)


def test_abort_with_nothing_pending_succeeds(windows):
    step = windows.step("powerManagement", action="abort")

    assert step.status == "Succeeded"
    assert "no shutdown was in progress" in step.output


def test_any_other_exit_code_fails_the_step(windows, allowed):
    windows.seed(power=["/s"])

    step = windows.step("powerManagement", action="restart")

    assert step.error.startswith("shutdown.exe ended with exit code 1190: A system shutdown has already")


@over_winrm
@pytest.mark.parametrize("action", ["shutdown", "restart", "hibernate"])
def test_the_server_itself_is_spared_also_over_winrm(windows, action):
    step = windows.step("powerManagement", action=action, retry={"maxAttempts": 2})

    assert "NODEPILOT_ALLOW_SERVER_POWER" in step.error
    assert (step.attempt_count, windows.server.logons) == (1, 0)


def test_the_server_knows_its_own_names_and_addresses():
    interfaces = psutil.net_if_addrs().values()
    addresses = [each.address for some in interfaces for each in some if each.family == socket.AF_INET]
    names = [socket.gethostname().upper(), "localhost", "127.8.9.1", "::ffff:127.0.0.1", *addresses]

    assert [name for name in names if not is_this_server(name)] == []


def test_another_address_is_not_the_server():
    assert not is_this_server("203.0.113.9")
