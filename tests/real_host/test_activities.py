"""What changes the machine, and so is no part of `check-machine`. Each test removes its scratch objects."""

import json

CMD = r"C:\Windows\System32\cmd.exe"


def test_a_service_is_created_changed_and_deleted(do, name):
    service = {"serviceName": f'{name} [1] "q"'}
    do("serviceManagement", action="create", binaryPath=CMD, startupType="AutomaticDelayedStart", **service)
    try:
        do("serviceManagement", action="setStartType", startupType="Disabled", **service)
        status = do("serviceManagement", **service).params
    finally:
        do("serviceManagement", action="delete", **service)

    assert status == {"name": service["serviceName"], "status": "Stopped", "startType": "Disabled"}


def test_registry_values_of_every_type_come_back(do, name):
    key = {"keyPath": rf"HKCU:\Software\{name} [1]"}
    cases = {
        "String": ("Grüße 時", "Grüße 時"),
        "ExpandString": ("100%", "100%"),
        "DWord": ("0xFFFFFFFF", 2**32 - 1),
        "QWord": ("9999999999", 9999999999),
        "MultiString": ("only", ["only"]),
        "Binary": ("DE AD", [222, 173]),
    }
    try:
        for kind, (text, _) in cases.items():
            do("registryOperation", operation="write", valueName=kind, valueType=kind, value=text, **key)
        listed = json.loads(do("registryOperation", operation="listValues", **key).output)
    finally:
        do("registryOperation", operation="deleteKey", **key)

    assert {each["type"]: each["value"] for each in listed} == {kind: cases[kind][1] for kind in cases}
    assert do("registryOperation", operation="exists", **key).output == "False"


def test_a_task_is_registered_run_disabled_and_removed(do, name):
    task = {"taskName": f"{name} [1]"}
    schedule = {"triggerType": "weekly", "startTime": "2099-01-01T03:00:00", "daysOfWeek": ["Monday"]}
    do("scheduledTask", action="register", program=CMD, arguments="/c exit 0", **schedule, **task)
    try:
        for action in ("start", "stop", "disable"):
            do("scheduledTask", action=action, **task)
        state = do("scheduledTask", **task).params["state"]
    finally:
        do("scheduledTask", action="unregister", **task)

    assert state == "Disabled"


def test_abort_succeeds(do):
    """It also cancels a shutdown that someone else has scheduled."""
    assert do("powerManagement", action="abort").params == {}
