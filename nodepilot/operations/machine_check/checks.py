"""The checks. None may change anything outside `steps.folder`, or put the machine's data into a message.

A function's name is its line in the report.
"""

import hashlib
from collections.abc import Callable

from executions.states import Status
from nodepilot.operations.machine_check.steps import STEP_SECONDS, CheckSkipped, Steps, expect
from triggers.types.event_log.node import SCRIPTS, EventLogTrigger

Check = Callable[[Steps], None]

CHECKS: list[Check] = []

_AWKWARD = "Grüße é 時 😀 'a' ’b’ \"c\" $(throw 1) `n\nsecond line"
_MINUTES_IN_A_YEAR = 525_600


def check(function: Check) -> Check:
    CHECKS.append(function)
    return function


def _cmd(steps: Steps) -> str:
    if not steps.facts["cmd"]:
        raise CheckSkipped("The account has no ComSpec variable, so cmd.exe was not found.")
    return str(steps.facts["cmd"])


@check
def a_script_gives_its_output_variables_and_exit_code(steps: Steps) -> None:
    script = "$sum = 1 + 2; $list = @(@{ n = 2; on = $false }); 'done'; exit 3"
    step = steps.do("runScript", script=script, successExitCodes="3")
    expect("The output", step.output, "done")
    expect("The params", step.params, {"sum": 3, "list": [{"n": 2, "on": False}], "exitCode": 3})


@check
def unicode_and_quotes_stay_data(steps: Steps) -> None:
    expect("The output", steps.script("'{{manual.text}}'", text=_AWKWARD).output, _AWKWARD)


@check
def a_large_script_arrives_whole(steps: Steps) -> None:
    expect("Its length", steps.script(f"'{'ü' * 200_000}'.Length").output, "200000")


@check
def a_background_job_runs(steps: Steps) -> None:
    expect("The output", steps.script("Start-Job { 6 * 7 } | Wait-Job | Receive-Job").output, "42")


@check
def piped_text_reaches_a_program_unchanged(steps: Steps) -> None:
    _cmd(steps)
    # After a byte order mark, the first line would not begin with the word.
    script = "'first 1', 'first 2' | & $env:ComSpec /c findstr /b first"
    expect("The lines", steps.script(script).output.splitlines(), ["first 1", "first 2"])


@check
def a_program_that_writes_to_stderr_does_not_end_the_script(steps: Steps) -> None:
    _cmd(steps)
    step = steps.script("& $env:ComSpec /c 'echo warning 1>&2'; $after = 'reached'")
    expect("The next statement", step.params.get("after"), "reached")


@check
def a_program_that_fails_fails_the_script(steps: Steps) -> None:
    _cmd(steps)
    script = "& $env:ComSpec /c exit 2; & $env:ComSpec /c exit 0"
    step = steps.finish(steps.start("runScript", {"script": script}))
    expect("The error", step.error, "A program ended with exit code 2.")


@check
def a_started_program_gives_its_output_and_exit_code(steps: Steps) -> None:
    step = steps.do(
        "startProgram", filePath=_cmd(steps), arguments="/c echo hello&& exit 3", successExitCodes="3"
    )
    expect("Its output and code", (step.params["stdout"].strip(), step.params["exitCode"]), ("hello", 3))


@check
def a_file_is_written_zipped_extracted_and_hashed(steps: Steps) -> None:
    folder, name = steps.folder, "a [1].txt"
    steps.do("fileOperation", operation="create", path=f"{folder}/{name}")
    steps.do("textFileEdit", operation="append", path=f"{folder}/{name}", content="Grüße 時", lineEnding="lf")
    steps.do("zipOperation", source=f"{folder}/{name}", destination=f"{folder}/a.zip")
    steps.do("zipOperation", operation="extract", source=f"{folder}/a.zip", destination=f"{folder}/out")
    found = steps.do("fileHash", path=f"{folder}/out/{name}").output
    expect("The hash", found, hashlib.sha256("Grüße 時\n".encode()).hexdigest().upper())


@check
def json_and_xml_files_are_queried(steps: Steps) -> None:
    json, xml = f"{steps.folder}/a.json", f"{steps.folder}/a.xml"
    for path, content in ((json, '{"a": "ü"}'), (xml, "<a>ü</a>")):
        steps.do("textFileEdit", operation="append", path=path, content=content, createIfMissing=True)
    expect("The JSON value", steps.do("jsonQuery", source="file", path=json, jsonPath="$.a").output, "ü")
    expect("The XML value", steps.do("xmlQuery", source="file", path=xml, xpath="/a").output, "ü")


@check
def an_ansi_file_with_crlf_stays_so(steps: Steps) -> None:
    # The two bytes are text in the code pages of one byte and in those of two, but not in UTF-8.
    path, before, after = f"{steps.folder}/ansi.ini", b"\xe9\xe9\r\nport=1\r\n", b"\xe9\xe9\r\nport=2\r\n"
    write = f"[IO.File]::WriteAllBytes('{{{{manual.path}}}}', [byte[]]({','.join(map(str, before))}))"
    steps.script(write, path=path)
    edit = {"operation": "replace", "matchPattern": r"\d+$", "replace": "2", "useRegex": True}
    steps.do("textFileEdit", path=path, **edit)
    found = steps.script("[IO.File]::ReadAllBytes('{{manual.path}}') -join ' '", path=path).output
    expect("The content", bytes(map(int, found.split())), after)


@check
def a_pattern_and_an_age_pick_files(steps: Steps) -> None:
    folder = f"{steps.folder}/logs"
    # Windows' own matching would take old.logs too, by its short name.
    make = """
        $null = [IO.Directory]::CreateDirectory('{{manual.folder}}')
        foreach ($name in 'old.log', 'old.logs', 'old.txt', 'new.log') {
            $path = [IO.Path]::Combine('{{manual.folder}}', $name)
            [IO.File]::WriteAllText($path, $name)
            if ($name -like 'old*') { [IO.File]::SetLastWriteTime($path, (Get-Date).AddDays(-10)) }
        }"""
    steps.script(make, folder=folder)
    steps.do("fileOperation", operation="delete", path=folder, pattern="*.log", olderThanDays=5)
    left = steps.do("folderOperation", operation="list", path=folder).params["items"]
    expect("The files left", sorted(item["name"] for item in left), ["new.log", "old.logs", "old.txt"])


@check
def a_cancel_ends_the_remote_process(steps: Steps) -> None:
    note = f"{steps.folder}/pid.txt"
    script = f"[IO.File]::WriteAllText('{{{{manual.note}}}}', $PID); Start-Sleep {STEP_SECONDS}"
    sleeper = steps.start("runScript", {"script": script}, {"note": note})
    try:
        steps.wait_for_script(sleeper)
        steps.do("waitForCondition", conditionType="pathExists", path=note, intervalSeconds=1)
    finally:
        steps.cancel(sleeper)
    step = steps.finish(sleeper)
    expect("The step's end", (step.status, step.error), (Status.CANCELLED, ""))
    count = "$id = [IO.File]::ReadAllText('{{manual.note}}'); @(Get-Process | Where-Object Id -eq $id).Count"
    expect("The processes left", steps.script(count, note=note).output, "0")


@check
def the_registry_is_read(steps: Steps) -> None:
    key = r"HKLM:\SOFTWARE\Microsoft\Windows NT\CurrentVersion"
    step = steps.do("registryOperation", operation="read", keyPath=key, valueName="CurrentBuild")
    expect("Whether the build is a number", str(step.params["value"]).isdigit(), True)


@check
def wmi_names_the_operating_system(steps: Steps) -> None:
    wanted = ["Caption", "LastBootUpTime"]
    found = steps.do("wmiQuery", className="Win32_OperatingSystem", captureProperties=wanted).params
    expect("Whether the caption names Windows", "Windows" in found["Caption"], True)
    expect("The century of the last boot", found["LastBootUpTime"][:2], "20")


@check
def a_wmi_method_takes_typed_arguments(steps: Steps) -> None:
    call = {"mode": "invokeMethod", "className": "StdRegProv", "methodName": "EnumKey"}
    arguments = {"hDefKey": 0x80000002, "sSubKeyName": "SOFTWARE"}
    step = steps.do("wmiQuery", arguments=arguments, captureProperties=["ReturnValue"], **call)
    expect("Its return value", step.params["ReturnValue"], 0)


@check
def the_winrm_service_and_port_are_seen(steps: Steps) -> None:
    expect("The service", steps.do("serviceManagement", serviceName="WinRM").params["status"], "Running")
    steps.do("waitForCondition", conditionType="serviceRunning", serviceName="WinRM")
    port = {"host": "localhost", "port": steps.machine.port, "timeoutSeconds": 20}
    steps.do("waitForCondition", conditionType="portOpen", **port)


@check
def the_event_log_is_read_on_from_a_bookmark(steps: Steps) -> None:
    log = EventLogTrigger.Config.model_construct(log_name="System").script_arguments()
    latest = steps.shipped(SCRIPTS, log | {"Minutes": _MINUTES_IN_A_YEAR, "Most": 2})["Entries"]
    if len(latest) < 2:
        raise CheckSkipped("The System log has fewer than two entries of the last year.")
    last, before = latest
    answer = steps.shipped(
        SCRIPTS, log | {"After": before["Number"], "AfterTicks": before["Ticks"], "Most": 1}
    )
    expect("Whether the log seemed cleared", answer["WasCleared"], False)
    expect("The next entry", [entry["Number"] for entry in answer["Entries"]], [last["Number"]])
