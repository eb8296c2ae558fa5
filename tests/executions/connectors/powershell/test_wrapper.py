"""What a script does, and what comes back from it."""

import subprocess
import threading
from base64 import b64encode

import pytest

from executions.connectors.powershell.reply import FrameReader, Reply
from executions.connectors.powershell.request import Request, wrapper_source
from executions.connectors.stopping import StopToken


def test_output_is_each_objects_string_form(run):
    reply = run("1; $null; [pscustomobject]@{a=1}; $true; ''; 'end  '; ''")

    assert reply.output == "1\n@{a=1}\nTrue\n\nend  "


def test_other_streams_and_the_console_stay_out_of_the_output(run):
    reply = run(
        "Clear-Host; Write-Host h; Write-Warning w; Write-Verbose v -Verbose; Write-Progress p\n"
        "[Console]::Write('no line break'); [Console]::Error.Write('e'); 'out'"
    )

    assert (reply.output, reply.error, reply.trace, reply.failed) == ("out", "", "", False)
    assert reply.warnings == ["w"]


def test_messages_that_nobody_reads_are_not_kept(run):
    reply = run(
        "$m = & { $it = [Text.StringBuilder]::new(); Write-Information $it; [WeakReference]::new($it) }\n"
        "foreach ($try in 1..100) { if ($m.IsAlive) { Start-Sleep -Milliseconds 300; [GC]::Collect() } }\n"
        "$m.IsAlive"
    )

    assert reply.output == "False"


def test_nul_and_non_ascii_text_survive(run):
    assert run("\"a`0b\"; 'Grüße é 時 😀'; sh -c 'echo 時'").output == "a\0b\nGrüße é 時 😀\n時"


def test_a_large_script_and_a_large_output_survive(run):
    assert run(f"# {'ü' * 200_000}\n'é' * 2500000").output == "é" * 2_500_000


@pytest.mark.parametrize(
    ("script", "error"),
    [
        ("'before'\nthrow 'boom'\n'after'", ("boom", 2)),
        ("'before'\n\nWrite-Error bad\n'after'", ("bad", 3)),
        ("function f {\n throw 'deep' }\n'before'\nf", ("deep", 2)),
    ],
)
def test_an_error_ends_the_script_and_names_its_line(run, script, error):
    reply = run(script)

    assert (reply.failed, reply.output, (reply.error, reply.line)) == (True, "before", error)


def test_non_terminating_errors_fail_a_script_that_goes_on(run):
    reply = run("$ErrorActionPreference = 'Continue'\nWrite-Error one\n1/0\n'after'")

    assert (reply.failed, reply.output) == (True, "after")
    assert (reply.error, reply.line) == ("one\nAttempted to divide by zero.", 2)


def test_handled_errors_are_no_failure(run):
    reply = run("try { throw 'caught' } catch { $_ }; Get-Item /no/such -ErrorAction SilentlyContinue")

    assert (reply.failed, reply.output) == (False, "caught")


def test_a_script_that_does_not_parse_is_refused(run):
    reply = run("'never'\nif (")

    assert (reply.refused, reply.output) == (True, "")
    assert reply.line == 2


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("'x'; exit 5; 'y'", 5),
        ("function f { exit -2 }; 'x'; f", -2),
        ("sh -c 'echo x; exit 3'", 3),
        ("sh -c 'echo x; exit 3'; exit 0", 0),
        ("'x'", 0),
        ("'x'; [Environment]::Exit(4)", 4),
    ],
)
def test_an_exit_code_is_reported_and_is_no_failure(run, script, code):
    reply = run(script)

    assert (reply.exit_code, reply.failed, reply.output) == (code, False, "x")


@pytest.mark.parametrize(
    ("script", "failed", "is_programs_code"),
    [
        ("sh -c 'exit 2'\nsh -c 'exit 3' | cat\nsh -c 'exit 2'\nsh -c 'exit 0'", {2: 1, 3: 2}, False),
        ("function f {\n$null = sh -c 'exit 2' }\nf; exit 0 # $LASTEXITCODE", {2: 2}, False),
        ("1 | ForEach-Object { sh -c 'exit 2' }", {2: 1}, True),
        ("sh -c 'exit 2'; if ($LASTEXITCODE) { 'seen' }; $global:LASTEXITCODE = $null", {}, False),
        ("sh -c 'exit 2'; \"$?\"", {}, True),
        ("sh -c 'exit 2' || 'otherwise'", {}, True),
        ("sh -c 'exit 2'; exit $LASTEXITCODE", {}, False),
        ("function f { exit 2 }; f", {}, False),
        ("seq 100000 | Select-Object -First 1", {}, False),
    ],
)
def test_every_failed_program_is_reported_unless_the_script_looks(run, script, failed, is_programs_code):
    reply = run(script)

    assert (reply.error, reply.failed_programs, reply.is_programs_code) == ("", failed, is_programs_code)


def test_a_script_file_answers_for_the_programs_that_it_checks(run, tmp_path):
    (tmp_path / "checks.ps1").write_text("sh -c 'exit 2'; $null = $LASTEXITCODE")
    (tmp_path / "exits.ps1").write_text("exit 3")

    assert run(f"& '{tmp_path}/checks.ps1'\n& '{tmp_path}/exits.ps1'").failed_programs == {3: 2}


def test_a_programs_stderr_is_kept_without_failing(run):
    reply = run("sh -c 'echo out; echo err >&2'")

    assert (reply.output, reply.error, reply.failed) == ("out", "err", False)


def test_a_program_that_reads_stdin_finds_it_empty(run):
    assert run("cat; 'piped' | cat").output == "piped"


def test_a_prompt_fails_instead_of_waiting(run):
    reply = run("Read-Host 'Name'")

    assert reply.failed
    assert "does not support user interaction" in reply.error


@pytest.mark.parametrize("ending", ["", "exit 1", "return", "throw 'x'", "break"])
def test_top_level_variables_are_captured_however_the_script_ends(run, ending):
    reply = run(f"$flag = $true; $none = $null; $list = 1, 2; $half = 0.5; {ending}")

    assert reply.captured.variables == {"flag": True, "none": None, "list": [1, 2], "half": 0.5}


def test_only_the_authors_top_level_variables_are_captured(run):
    reply = run(
        "$n = 0; function f { $inner = 1; $script:n++ }; f; $null = 'a' -match 'a'; $unset\n"
        "$VerbosePreference = 'Continue'; $OFS = '-'; $__npMine = 1; $Params = 2; switch (1) { 1 { } }"
    )

    assert reply.captured.variables == {"n": 1}


def test_private_and_oddly_named_variables_are_captured_in_order(run):
    reply = run("$private:z = 1; ${global:c:d} = 2; ${b[0]*} = 3; ${A/b} = 4")

    assert list(reply.captured.variables.items()) == [("A/b", 4), ("b[0]*", 3), ("c:d", 2), ("z", 1)]


def test_params_is_a_global_variable(run):
    assert run("& (New-Module { }) { $global:Params['a'] }", params={"a": "1"}).output == "1"


def test_injected_variables_are_captured_only_when_assigned(run):
    params = {"read": "r", "same": "s", "blank": "", "changed": "c"}

    reply = run(
        "$read + $Params['READ']; $same = $same; if ($read) { $blank = ''; $changed += '!' }",
        params=params,
        variables=list(params),
    )

    assert (reply.output, reply.captured.variables) == ("rr", {"same": "s", "blank": "", "changed": "c!"})


def test_automatic_variables_are_never_overwritten(run):
    params = {"host": "h", "error": "e", "ErrorActionPreference": "Continue"}

    reply = run(
        "$Host -is [string]; $Error.Count; $ErrorActionPreference; $Params.host",
        params=params,
        variables=list(params),
    )

    assert reply.output == "False\n0\nStop\nh"


def test_a_script_may_start_with_using_and_param(run):
    script = (
        "using namespace System.IO\nparam($name = 'a.b')\nclass K { $v = 1 }\n[Path]::GetExtension($name)"
    )

    assert run(script + "; [K]::new().v").output == ".b\n1"


def test_a_script_that_clears_its_session_is_still_reported(run):
    reply = run(
        "Set-StrictMode -Version Latest; Remove-Variable * -ErrorAction Ignore; $x = 1; 'a'; throw 'b'"
    )

    assert (reply.output, reply.error, reply.captured.variables) == ("a", "b", {"x": 1})


def test_the_transcript_holds_every_stream_in_order(run):
    reply = run("Write-Host h; 'out'; Write-Warning w; throw 'boom'", transcript=True)

    assert (reply.trace, reply.output) == ("h\nout\nWARNING: w\nERROR: boom (line 1)", "out")
    assert reply.warnings == ["w"]


def test_a_long_transcript_is_cut_and_says_so(run):
    reply = run("1..100 | ForEach-Object { Write-Host 0123456789 }", transcript=True, limit=800)

    assert not reply.failed
    assert len(reply.trace) < 150
    assert reply.trace.endswith("[The transcript is cut here.]")


@pytest.mark.parametrize(
    "script",
    [
        "while ($true) { try { 'x' * 100 } catch { } }",
        "while ($true) { Write-Error ('x' * 1000) -ErrorAction Continue }",
        "'時' * 5000; Start-Sleep 600",
        "Start-Sleep 1; '時' * 5000; Start-Sleep 600",
        "Start-Sleep 1; Write-Error ('時' * 5000) -ErrorAction Continue; Start-Sleep 600",
        "Start-Sleep 1; 'x' * 20000",
    ],
)
def test_output_past_the_limit_ends_the_script(run, script):
    reply = run(script, limit=10_000)

    assert "larger than the limit" in reply.overflow
    assert len(reply.output + reply.error) <= 10_000


# The programs end by themselves, so a guard that misses them costs a failed test and no gigabytes.
@pytest.mark.parametrize(
    "script",
    [
        "sh -c 'yes | head -n 1000000' | ForEach-Object { $_; Start-Sleep -Milliseconds 100 }",
        "sh -c 'yes | head -n 200000 >&2' 2>&1 | ForEach-Object { Start-Sleep 600 }",
    ],
    ids=["read slowly", "never read, and nothing printed"],
)
def test_a_program_that_floods_is_ended_however_little_the_script_prints(run, script):
    stop = StopToken()
    deadline = threading.Timer(120, stop.request)
    deadline.start()
    try:
        assert "backlog passed the limit of 32 MiB" in run(script, limit=2**20, stop=stop).overflow
    finally:
        deadline.cancel()


def test_a_script_may_hold_more_memory_than_a_backlog_while_it_reads_a_program_and_prints(run):
    reply = run(
        "& { $held = [Collections.ArrayList]::new()\n"
        "seq 6 | ForEach-Object { $null = $held.Add([byte[]]::new(16MB)); 1..100; sleep 0.1 } }",
        limit=2**20,
    )

    assert (reply.overflow, reply.failed, len(reply.output.splitlines())) == ("", False, 600)


def test_output_of_exactly_the_limit_fits(run):
    assert run("'x' * 1000", limit=1000).output == "x" * 1000


def test_the_wrapper_also_serves_a_request_on_stdin(pwsh):
    loader = """
        $wrapper, $request = @($input)
        . ([scriptblock]::Create([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($wrapper))))
        $channel = @{ Writer = [Console]::Out; Tag = 'tag' }
        Invoke-StepRequest $request (New-StepRunspace) $channel
        Send-Frame $channel 'Done' ''
    """
    request = Request("[Console]::Write('stray'); $a = 'Grüße'; $a; exit 3", 1000)
    stdout = subprocess.check_output(
        [pwsh, "-NoProfile", "-NonInteractive", "-EncodedCommand", b64encode(loader.encode("utf-16-le"))],
        input=b64encode(wrapper_source().encode()) + b"\n" + request.encoded + b"\n",
    )

    reply = Reply(1000)
    for frame in FrameReader("tag").feed(stdout):
        reply.take(*frame)

    assert (reply.done, reply.output, reply.captured.variables, reply.exit_code) == (
        True,
        "Grüße",
        {"a": "Grüße"},
        3,
    )
