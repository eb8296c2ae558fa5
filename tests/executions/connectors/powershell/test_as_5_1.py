"""What differs in Windows PowerShell 5.1, against PowerShell 7 behind a stand-in for powershell.exe."""

import subprocess
import sys

import pytest

from executions.connectors.powershell.command import PowerShellCommand
from executions.connectors.powershell.locate import executable_for
from executions.connectors.powershell.pool import HostPool
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.transport import Output

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a POSIX script")

# It calls itself 5.1, has the input encoding of code page 65001, and is under a policy that forbids files.
_STAND_IN = r'''
import base64, os, sys
before = """
    $PSVersionTable.PSVersion = [version]'5.1'
    [Console]::InputEncoding = [Text.UTF8Encoding]::new($true)
    if (-not [Console]::InputEncoding.GetPreamble()) { exit 98 }
    $ExecutionContext.InvokeCommand.PostCommandLookupAction = {
        if ($args[1].Command.CommandType -eq 'ExternalScript') { [Environment]::Exit(99) }
    }
"""
given = sys.argv[1:]
if "-File" in given:
    sys.exit("Running scripts is disabled on this system.")
if "-Command" in given:
    given.insert(given.index("-Command") + 1, before)
else:
    given[-1] = base64.b64encode(before.encode("utf-16-le") + base64.b64decode(given[-1])).decode()
os.execv(PWSH, [PWSH, *given])
'''

# Nothing makes PowerShell 7 apply $ErrorActionPreference to stderr. This setting applies it to exit codes,
# through the same lookup, so a program that ends with 1 stands for one that writes to stderr in 5.1.
OBEYS_PREFERENCE = "$PSNativeCommandUseErrorActionPreference = $true\n"
COMPLAINS = "-c 'echo out; exit 1' 2>$null"
MARK = "[Console]::InputEncoding.GetPreamble().Length; $OutputEncoding.GetPreamble().Length"


@pytest.fixture(scope="module")
def pwsh(tmp_path_factory):
    path = tmp_path_factory.mktemp("windows") / "powershell.exe"
    path.write_text(f"#!{sys.executable}\nPWSH = {executable_for('pwsh')!r}\n{_STAND_IN}")
    path.chmod(0o755)
    return str(path)


@pytest.fixture(scope="module")
def pool():
    pool = HostPool(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PSModulePath", "/modules/of/7")
        yield pool
    pool.close()


def test_the_host_starts_although_script_files_are_forbidden(run):
    assert run("'fine'").output == "fine"


def test_the_module_path_of_powershell_7_is_not_inherited(run):
    assert run("$env:PSModulePath.Contains('/modules/of/7')").output == "False"


def test_text_for_programs_has_no_byte_order_mark_and_loses_no_character(run):
    assert run(f"{MARK}; 'Łódź' | cat").output == "0\n0\nŁódź"


def test_the_remote_host_has_no_byte_order_mark_either_and_lets_programs_complain(pwsh):
    reply = Reply(1000)
    command = PowerShellCommand(Request(f"{OBEYS_PREFERENCE}{MARK}; sh {COMPLAINS}; 'on'", 1000), reply)

    ended = subprocess.run([pwsh, *command.argv[1:]], input=command.stdin, capture_output=True)
    command.take(Output(ended.stdout, ended.stderr, ended.returncode))

    assert (reply.output, reply.failed) == ("0\n0\nout\non", False)


def test_without_the_change_to_the_script_a_complaint_would_stop_it(run):
    reply = run(f"{OBEYS_PREFERENCE}sh {COMPLAINS}; 'on'", capture=None)

    assert (reply.failed, "on" in reply.output) == (True, False)


@pytest.mark.parametrize(
    "call",
    [
        "sh @",
        "/bin/sh @",
        "& 'sh' @",
        "$program = 'sh'; &$program @",
        "& {{program}} @",
        "& (Get-Command sh) @",
        "Set-Alias shell sh; shell @",
        "Set-Location /bin; ./sh @",
        "$text = sh @; $text",
        '"$(sh @)"',
        "1 | sh @ | ForEach-Object { $_ }",
        "function f { $ErrorActionPreference = 'Stop'; sh @ }; f",
        "Set-StrictMode -Version Latest; sh @",
    ],
)
def test_a_programs_complaint_does_not_stop_the_script(run, call):
    reply = run(f"{OBEYS_PREFERENCE}{call.replace('@', COMPLAINS)}; 'on'", {"program": "sh"})

    assert (reply.output, reply.error, reply.failed) == ("out\non", "", False)


def test_stderr_is_kept_and_the_exit_codes_decide(run):
    reply = run("sh -c 'echo careful >&2'\nsh -c 'exit 3'\nsh -c 'exit 0'")

    assert (reply.error, reply.failed, reply.failed_programs) == ("careful", False, {3: 2})


def test_a_line_of_stderr_that_does_stop_the_script_fails_it_and_says_what_to_do(run):
    reply = run("Write-Error 'Cloning' -ErrorId NativeCommandError; 'on'")

    assert (reply.output, reply.failed, reply.line) == ("", True, 1)
    assert reply.error.startswith("Cloning\nWindows PowerShell stopped at this line of a program's stderr.")


def test_other_commands_in_a_programs_pipeline_still_stop_the_script(run):
    reply = run("sh -c 'echo /none' | % { Get-Item $_; 'on' }")

    assert (reply.output, reply.failed, reply.line) == ("", True, 1)


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("$n = 1; printf '%s|' -a:b -- a,b 'c d' $n @('e', 'f')", "-a:b|--|a,b|c d|1|e|f|"),
        ("function f { printf '%s|' @args $_ }; 1 | % { f a b }", "a|b|1|"),
        ('$block = { param($a) "$a $input" }; 2 | & $block -a 1', "1 2"),
        ("$block = { $kept = 1 }; . $block; $kept", "1"),
        ("$n = 1; $block = { $n }.GetNewClosure(); $n = 2; & $block", "1"),
        (
            "$module = New-Module { function Hidden($a) { $a } }; & $module Hidden -a 1; & $module { 2 }",
            "1\n2",
        ),
        ("write-output a; try { no-such } catch { $_.CategoryInfo.Reason }", "a\nCommandNotFoundException"),
        ("$s = [powershell]::Create(); $s.AddScript({ printf a }).Invoke(); $s.Dispose()", "a"),
        ("sh -c 'exit 1'; $?; sh -c 'exit 0' | Out-Null; if ($?) { \"$?\" }", "False\nTrue"),
        ("sh -c 'exit 1'; printf $?", "False"),
        ("sh -c 'exit 0'; get-item /none -ErrorAction Ignore; $?", "False"),
    ],
)
def test_commands_and_arguments_mean_what_they_did(run, script, output):
    reply = run(script)

    assert (reply.output, reply.error) == (output, "")


@pytest.mark.parametrize("status", ["$?", '"$?"', "if ($?) { 'True' }"])
def test_the_status_after_a_program_is_that_of_its_exit_code(run, status):
    # The program fails, as 5.1 sees it after stderr, and its exit code is then made to read 0.
    zero = "$reads = Set-PSBreakpoint -Variable LASTEXITCODE -Action { $global:LASTEXITCODE = 0 } -Mode Read"

    assert run(f"{zero}; $text = sh -c 'exit 1'; {status}").output == "True"
