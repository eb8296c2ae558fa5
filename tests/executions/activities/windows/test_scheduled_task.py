import json

import pytest

from tests.support.file_steps import over_winrm
from tests.support.windows import AWKWARD_NAME

JOB = r"\Jobs\Backup"


def manage(windows, action, name="Backup", **config):
    return windows.step("scheduledTask", action=action, taskName=name, taskPath="Jobs", **config)


@over_winrm
def test_get_reports_the_task(windows):
    windows.seed(tasks={JOB: {"state": "Ready", "nextRun": "2030-01-31T03:00:00"}})

    step = manage(windows, "get")

    assert json.loads(step.output) == {
        "TaskName": "Backup",
        "State": "Ready",
        "LastTaskResult": 267011,
        "LastRunTime": "",
        "NextRunTime": "2030-01-31T03:00:00+00:00",
    }
    assert step.params == {
        "taskName": "Backup",
        "state": "Ready",
        "lastTaskResult": 267011,
        "lastRunTime": "",
        "nextRunTime": "2030-01-31T03:00:00+00:00",
    }


@pytest.mark.parametrize(
    ("action", "before", "after", "said"),
    [
        ("start", "Ready", "Running", "Started"),
        ("stop", "Running", "Ready", "Stopped"),
        ("enable", "Disabled", "Ready", "Enabled"),
        ("disable", "Ready", "Disabled", "Disabled"),
    ],
)
def test_a_task_changes_state_and_its_namesake_elsewhere_does_not(windows, action, before, after, said):
    windows.seed(tasks={r"\Backup": {"state": before}, JOB: {"state": before}})

    step = manage(windows, action)

    assert (step.output, step.params) == (f"{said} {JOB}", {})
    assert windows["tasks"] == {r"\Backup": {"state": before}, JOB: {"state": after}}


def test_unregister_removes_the_task_of_exactly_that_name(windows):
    wanted = rf"\Jobs\{AWKWARD_NAME}"
    lookalike = wanted.replace("*", "x")
    windows.seed(tasks={lookalike: {"state": "Ready"}, wanted: {"state": "Ready"}})

    step = manage(windows, "unregister", AWKWARD_NAME)

    assert step.output == f"Unregistered {wanted}"
    assert list(windows["tasks"]) == [lookalike]


def test_an_unknown_task_fails(windows):
    windows.seed(tasks={JOB: {"state": "Ready"}})

    assert manage(windows, "start", "*").error == r"There is no scheduled task '\Jobs\*'."


def test_register_with_force_replaces_the_task_with_every_setting(windows):
    windows.seed(tasks={JOB: {"state": "Disabled"}})
    program = {"program": r"C:\b.exe", "arguments": AWKWARD_NAME, "workingDirectory": r"C:\w"}
    account = {"runAsUser": r"LAB\backup", "runLevel": "Highest"}

    step = manage(
        windows, "register", triggerType="atLogon", description="d", force=True, **program, **account
    )

    assert step.output == f"Registered {JOB}"
    assert windows["tasks"][JOB] == {
        "state": "Ready",
        "action": {"Execute": r"C:\b.exe", "Argument": AWKWARD_NAME, "WorkingDirectory": r"C:\w"},
        "trigger": {"Kind": "AtLogOn"},
        "user": r"LAB\backup",
        "runLevel": "Highest",
        "description": "d",
    }


def test_register_without_force_keeps_an_existing_task(windows):
    windows.seed(tasks={JOB: {"state": "Disabled"}})

    step = manage(windows, "register", program="b.exe", triggerType="atStartup")

    assert "already exists" in step.error
    assert windows["tasks"] == {JOB: {"state": "Disabled"}}


@pytest.mark.parametrize(
    ("config", "boundary", "trigger"),
    [
        ({"triggerType": "atStartup"}, "", {"Kind": "AtStartup"}),
        ({"triggerType": "once", "startTime": "2130-01-31T03:00+02:00"}, "T01:00:00Z", {"Kind": "Once"}),
        (
            {"triggerType": "daily", "startTime": "3:00", "daysInterval": 2},
            "T03:00:00",
            {"Kind": "Daily", "DaysInterval": 2},
        ),
        (
            {"triggerType": "weekly", "startTime": "2030-01-31 03:00", "daysOfWeek": ["friday", "Friday"]},
            "2030-01-31T03:00:00",
            {"Kind": "Weekly", "WeeksInterval": 1, "DaysOfWeek": ["Friday"]},
        ),
    ],
    ids=["atStartup", "once", "daily", "weekly"],
)
def test_register_builds_the_trigger(windows, config, boundary, trigger):
    manage(windows, "register", program="b.exe", **config)

    stored = windows["tasks"][JOB]["trigger"]
    assert stored.pop("StartBoundary", "").endswith(boundary)
    assert stored == trigger


@pytest.mark.parametrize("start", ["00:00", "2020-01-31T03:00+02:00"])
def test_a_time_that_has_passed_registers_no_task_that_would_never_run(windows, start):
    step = manage(windows, "register", program="b.exe", triggerType="once", startTime=start)

    assert ("would never run" in step.error, windows["tasks"]) == (True, {})
