"""Each test works on scratch objects, and removes them again."""

import hashlib
import json

CMD = r"C:\Windows\System32\cmd.exe"


def test_a_file_is_written_zipped_extracted_and_hashed(do, folder):
    do("fileOperation", operation="create", path=f"{folder}/a [1].txt")
    do("textFileEdit", operation="append", path=f"{folder}/a [1].txt", content="Grüße 時", lineEnding="lf")
    do("zipOperation", source=f"{folder}/a [1].txt", destination=f"{folder}/a.zip")
    do("zipOperation", operation="extract", source=f"{folder}/a.zip", destination=f"{folder}/out")

    step = do("fileHash", path=f"{folder}/out/a [1].txt")

    assert step.output == hashlib.sha256("Grüße 時\n".encode()).hexdigest().upper()


def test_a_file_is_queried(do, folder):
    for file, content in (("a.json", '{"a": "ü"}'), ("a.xml", "<a>ü</a>")):
        do("textFileEdit", operation="append", path=f"{folder}/{file}", content=content, createIfMissing=True)

    assert do("jsonQuery", source="file", path=f"{folder}/a.json", jsonPath="$.a").output == "ü"
    assert do("xmlQuery", source="file", path=f"{folder}/a.xml", xpath="/a").output == "ü"


def test_a_program_gives_its_output_and_exit_code(do):
    step = do("startProgram", filePath=CMD, arguments="/c echo hello& exit 3", successExitCodes="3")

    assert (step.params["stdout"].strip(), step.params["exitCode"]) == ("hello", 3)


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


def test_wmi_names_the_operating_system(do):
    step = do("wmiQuery", className="Win32_OperatingSystem", captureProperties=["Caption", "LastBootUpTime"])

    assert "Windows" in step.params["Caption"]
    assert step.params["LastBootUpTime"].startswith("20")


def test_a_wmi_method_takes_typed_arguments(do):
    arguments = {"hDefKey": 0x80000002, "sSubKeyName": "SOFTWARE"}
    call = {
        "mode": "invokeMethod",
        "className": "StdRegProv",
        "methodName": "EnumKey",
        "arguments": arguments,
    }

    assert do("wmiQuery", captureProperties=["ReturnValue"], **call).params["ReturnValue"] == 0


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


def test_the_winrm_service_is_found_running(do):
    step = do("waitForCondition", conditionType="serviceRunning", serviceName="WinRM")

    assert step.params["attempts"] == 1


def test_the_winrm_port_is_found_open(do, machine):
    step = do("waitForCondition", conditionType="portOpen", host="localhost", port=machine.port)

    assert step.params["lastResult"] is True


def test_abort_succeeds(do):
    """It also cancels a shutdown that someone else has scheduled."""
    assert do("powerManagement", action="abort").params == {}
