from executions import verbs
from executions.cluster.inline import driving
from executions.remote.connection_test import try_connection
from tests.support.definitions import chain, trigger
from tests.support.engine import finish, publish, run
from tests.support.machines import on_target

TEXT = "Grüße é 時 😀 'a' ’b’ \"c\" $(throw 1) `n\nsecond line"


def test_the_connection_test_names_the_computer(machine):
    result = try_connection(None, machine)

    assert result.error == ""
    assert result.computer_name


def test_a_script_gives_its_output_variables_and_exit_code(do):
    step = do("runScript", script="$sum = 1 + 2; 'done'; exit 3", successExitCodes="3")

    assert (step.output, step.params) == ("done", {"sum": 3, "exitCode": 3})


def test_typed_values_and_a_failed_program_are_seen(machine):
    text = "$off = {{start.success}} -eq 'false'; $one = @(@{ n = 1.5 }); cmd /c exit 2; cmd /c exit 0"

    step = run(chain(on_target("step", "runScript", {"script": text})))["step"]

    assert (step.error, step.error_line) == ("A program ended with exit code 2.", 1)
    assert step.params == {"off": False, "one": [{"n": 1.5}], "exitCode": 0}


def test_unicode_and_quotes_stay_data(machine):
    script = on_target("step", "runScript", {"script": "'{{manual.text}}'"})

    assert run(chain(trigger(text=TEXT), script))["step"].output == TEXT


def test_a_large_script_arrives_whole(do):
    assert do("runScript", script=f"'{'ü' * 200_000}'.Length").output == "200000"


def test_a_cancel_ends_the_remote_process(do, folder):
    note = f"{folder}/pid.txt"
    script = on_target("step", "runScript", {"script": f"Set-Content '{note}' $PID; Start-Sleep 120"})
    has_begun = {"conditionType": "pathExists", "path": note, "intervalSeconds": 1, "timeoutSeconds": 40}
    with driving():
        sleeper = verbs.start(None, publish(chain(script), "Sleeper"))
        finish(verbs.start(None, publish(chain(on_target("step", "waitForCondition", has_begun)), "Watcher")))
        verbs.cancel(None, sleeper)
        step = finish(sleeper)["step"]

    left = do(
        "runScript", script=f"$id = Get-Content '{note}'; @(Get-Process | Where-Object Id -eq $id).Count"
    )
    assert (step.status, step.error, left.output) == ("Cancelled", "", "0")
