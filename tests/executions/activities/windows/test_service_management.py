import pytest

from tests.support.file_steps import over_winrm
from tests.support.windows import AWKWARD_NAME


def service(status="Running", **more):
    return {"status": status, "startType": "Manual"} | more


def manage(windows, action, name="Spooler", **config):
    return windows.step("serviceManagement", action=action, serviceName=name, **config)


def test_status_reports_the_service(windows):
    windows.seed(services={"Spooler": service()})

    step = manage(windows, "status", "spooler")

    assert step.output == '{"Name":"Spooler","Status":"Running","StartType":"Manual"}'
    assert step.params == {"name": "Spooler", "status": "Running", "startType": "Manual"}


@pytest.mark.parametrize(
    ("action", "before", "after"),
    [
        ("start", "Stopped", ("Running", 1, "Running")),
        ("stop", "Running", ("Stopped", 0, "Stopped")),
        ("restart", "Running", ("Running", 1, "Stopped")),
    ],
)
def test_a_service_changes_state_despite_its_dependents(windows, action, before, after):
    windows.seed(services={"Spooler": service(before, starts=0, dependents=["Fax"]), "Fax": service()})

    step = manage(windows, action)

    spooler, fax = windows["services"].values()
    assert (step.status, step.output, step.params) == ("Succeeded", "", {})
    assert (spooler["status"], spooler["starts"], fax["status"]) == after


@over_winrm
def test_create_stores_every_setting_as_given(windows):
    path = r'"C:\Program Files\App\app.exe" --name "x"'
    config = {"binaryPath": path, "displayName": "App ü", "description": "$(Does) things"}

    step = manage(windows, "create", AWKWARD_NAME, startupType="automaticDelayedStart", **config)

    assert step.output == AWKWARD_NAME
    assert windows["services"] == {
        AWKWARD_NAME: {"status": "Stopped", "startType": "Automatic", "delayed": True} | config
    }


def test_set_start_type_changes_it(windows):
    windows.seed(services={"Spooler": service()})

    step = manage(windows, "setStartType", startupType="Disabled")

    assert step.output == "[SC] ChangeServiceConfig SUCCESS"
    assert windows["services"]["Spooler"]["startType"] == "Disabled"


def test_delete_stops_and_removes_the_service_of_exactly_that_name(windows):
    lookalike = AWKWARD_NAME.replace("*", "x")
    windows.seed(services={lookalike: service(), AWKWARD_NAME: service()})

    step = manage(windows, "delete", AWKWARD_NAME)

    assert step.output == "[SC] DeleteService SUCCESS"
    assert windows["services"] == {lookalike: service()}


def test_a_pattern_is_an_unknown_service(windows):
    windows.seed(services={"Spooler": service()})

    step = manage(windows, "stop", "Spoole*")

    assert step.error == "There is no service named 'Spoole*'."
    assert windows["services"] == {"Spooler": service()}


def test_an_exit_code_of_sc_fails_the_step(windows):
    windows.seed(services={"Spooler": service(protected=True)})

    step = manage(windows, "setStartType", startupType="Manual")

    assert step.error == "sc.exe ended with exit code 5: [SC] OpenService FAILED 5:\n\nAccess is denied."
