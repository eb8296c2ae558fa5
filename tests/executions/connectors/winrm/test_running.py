from base64 import b64decode, b64encode

import pytest

from executions.connectors.powershell import command
from executions.connectors.powershell.reply import Reply
from executions.connectors.powershell.request import Request
from executions.connectors.transport import OutcomeUnknown, QuotaExceeded, TransportError
from tests.executions.connectors.powershell.test_placeholders import AWKWARD, CONTEXTS
from tests.support.wsman import soap

GREETING = "Grüße é 時 😀"


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_a_script_of_200_kb_and_5_mb_of_output_survive(serve, tls):
    client = serve(tls=tls)
    text = f"{GREETING} " * 10_000
    assert len(text.encode()) >= 200_000

    reply = client.run(f"$text = '{text}'; 1..25 | ForEach-Object {{ $text + $_ }}")

    assert reply.output == "\n".join(f"{text}{number}" for number in range(1, 26))
    assert reply.captured.variables == {"text": text}
    assert (client.sends, client.server.logons, client.leftovers()) == (1, 1, (0, []))


def test_awkward_values_stay_data_in_every_context(client):
    lines, expected = ["function Show($Text) { if ($args) { throw 'split' }; $Text }"], {}
    for row, (context, result) in enumerate(CONTEXTS):
        for column, value in enumerate(AWKWARD):
            lines.append(f"$r{row}_{column} = " + context.replace("{{v}}", "{{v" + str(column) + "}}"))
            expected[f"r{row}_{column}"] = result.replace("@", value)

    reply = client.run("\n".join(lines), {f"v{column}": value for column, value in enumerate(AWKWARD)})

    assert (reply.error, reply.captured.variables) == ("", expected)


def test_variables_and_a_transcript_work_remotely_too(client):
    script = "Write-Host $name; $name; Write-Warning w; $name += '!'"
    request = Request(script, 1000, params={"name": "a"}, variables=["name"], transcript=True)
    reply = Reply(1000)

    with client.session() as session:
        session.log_on()
        session.run(command.PowerShellCommand(request, reply), lambda: None)

    assert (reply.output, reply.trace, reply.captured.variables) == ("a", "a\na\nWARNING: w", {"name": "a!"})


def test_one_session_runs_one_script_after_another(client, server):
    with client.session() as session:
        failed = client.run(f"'before'\nthrow '{GREETING}'", session=session)
        exited = client.run("exit 3", session=session)

    assert (failed.output, failed.error, failed.failed) == ("before", GREETING, True)
    assert (exited.exit_code, exited.failed, server.logons) == (3, False, 1)


def test_neither_the_wire_nor_the_command_line_shows_script_or_values(client, server):
    server.wire = []

    reply = client.run("'script-text'; {{v}}", {"v": "secret-value"})

    assert reply.output == "script-text\nsecret-value"
    bodies = list(filter(None, server.wire))
    assert len(bodies) >= 12
    assert all(body.startswith(b"--Encrypted Boundary") and b"Envelope" not in body for body in bodies)
    assert server.command_lines == [" ".join(command.loader_command())]
    assert len(server.command_lines[0]) < 8191


def test_text_written_past_powershell_is_not_mistaken_for_results(client):
    script = "[Console]::Write('noise'); Start-Process printf 'more' -NoNewWindow -Wait; cat; 'result'"

    reply = client.run(script)

    assert (reply.output, reply.failed) == ("result", False)


def test_a_silent_script_is_waited_for_and_a_busy_host_asked_again(client, server):
    server.fail("Receive", soap.TIMED_OUT, times=2)
    server.fail("Receive", soap.TOO_MANY_OPERATIONS)

    assert client.run("'late'").output == "late"


def test_a_program_started_without_waiting_outlives_the_step(client, server):
    reply = client.run("(Start-Process sleep 600 -PassThru).Id")

    assert [process.pid for process in server.live_processes()] == [int(reply.output)]
    assert server.open_shells == 0


def test_a_script_past_the_result_limit_is_stopped(client):
    reply = client.run("while ($true) { 'x' * 1000 }", limit=100_000)

    assert "larger than the limit" in reply.overflow
    assert client.leftovers() == (0, [])


def test_a_script_may_end_its_whole_process_with_an_exit_code(client):
    reply = client.run("'bye'; [Environment]::Exit(7)")

    assert (reply.output, reply.exit_code, reply.failed) == ("bye", 7, False)


def test_a_crash_in_mid_script_is_an_unknown_outcome(client):
    with pytest.raises(OutcomeUnknown, match="no longer running"):
        client.run("Stop-Process -Id $PID -Force")


@pytest.mark.parametrize("damage", ["a chunk is lost", "a byte is changed"])
def test_a_damaged_payload_never_runs(monkeypatch, client, server, tmp_path, damage):
    if damage == "a chunk is lost":
        server.intercept("Send", lambda perform: "<rsp:SendResponse/>", skip=1)
    else:
        # Only a comment changes, so the script would run if nothing checked it.
        def payload_for(request, tag, whole=command.payload_for):
            changed = b64encode(b64decode(request.encoded).replace(b"# x", b"# y"))
            return whole(request, tag).replace(request.encoded, changed)

        monkeypatch.setattr(command, "payload_for", payload_for)

    with pytest.raises(TransportError, match="was not run") as raised:
        client.run(f"New-Item '{tmp_path}/ran' # {'x' * 200_000}")

    assert (raised.value.permanent, list(tmp_path.iterdir())) == (False, [])


def test_a_powershell_that_does_not_start_is_a_setup_error(client, server):
    server.environment["DOTNET_STARTUP_HOOKS"] = "/absent.dll"

    with pytest.raises(TransportError, match=r"before it ran the script.*It said") as raised:
        client.run("1")

    assert (raised.value.stage, server.open_shells) == ("setup", 0)


def test_constrained_language_mode_is_named(monkeypatch, client):
    *options, loader = command.loader_command()
    restrict = "$ExecutionContext.SessionState.LanguageMode = 'ConstrainedLanguage'\n".encode("utf-16-le")
    argv = (*options, b64encode(restrict + b64decode(loader)).decode())
    monkeypatch.setattr(command, "loader_command", lambda: argv)

    with pytest.raises(TransportError, match="Constrained Language Mode") as raised:
        client.run("1")

    assert raised.value.permanent


def test_a_quota_on_commands_sends_nothing_and_frees_the_shell(client, server):
    server.fail("Command", soap.TOO_MANY_OPERATIONS)

    with pytest.raises(QuotaExceeded):
        client.run("1")

    assert (client.sends, server.actions) == (0, ["Create", "Command", "Delete"])
