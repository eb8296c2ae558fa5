import psutil
import pytest

from executions import verbs
from executions.cluster.inline import driving
from executions.connectors.powershell.pool import close_pool
from executions.models.capacity import StepWait
from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger
from tests.support.engine import finish, publish, run, set_global, step_reaches, wait_until
from workflows.definition.catalog import catalog
from workflows.definition.validation import validate
from workflows.models import GlobalVariable

pytestmark = pytest.mark.usefixtures("transactional_db")

RETRY = {"maxAttempts": 2, "initialDelayMs": 0}


@pytest.fixture(scope="module", autouse=True)
def _close_hosts():
    yield
    close_pool()


def script(id, text, **config):
    return node(id, "runScript", {"script": text, **config})


def run_one(text, **config):
    return run(chain(script("s", text, **config)))["s"]


def test_output_and_variables_reach_the_next_script():
    first = script("a", '$name = "it\'s"; \'{"n": 41}\'')
    second = script("b", "{{a.param.name}}; {{a.json.n}} + 1; {{a.success}} -is [bool]")

    finished = run(chain(first, second))

    assert finished["a"].params == {"name": "it's", "exitCode": 0}
    assert finished["b"].output == "it's\n42\nTrue"


def test_inputs_globals_and_params_are_variables():
    set_global("site", "Graz")
    reader = script("b", "\"$region $site $count $($Params['a.output']) $($Params['a.param.count'])\"")

    finished = run(chain(trigger(region="eu"), script("a", "$count = 3; 'out'"), reader))

    assert (finished["b"].output, finished["b"].params) == ("eu Graz 3 out 3", {"exitCode": 0})


def test_a_script_gets_a_secrets_real_value_and_shows_it_masked():
    set_global("key", "hunter2hunter2", secret=True)

    step = run_one("{{globals.key}}.Length; $key")

    assert step.output.startswith("14\n")
    assert "hunter2" not in step.output


def test_a_failed_script_keeps_its_output_and_variables_and_is_retried():
    step = run_one("$seen = 1; 'so far'\nthrow 'boom'", retry=RETRY)

    assert (step.status, step.attempt_count) == ("Failed", 2)
    assert (step.output, step.error, step.error_line) == ("so far", "boom", 2)
    assert step.params == {"seen": 1, "exitCode": 0}


def test_a_script_that_does_not_parse_is_not_retried():
    step = run_one("if (", retry=RETRY)

    assert (step.status, step.attempt_count) == ("Failed", 1)


def test_the_transcript_is_the_steps_trace():
    step = run_one("Write-Host note; 'out'", transcript=True)

    assert (step.output, step.trace) == ("out", "note\nout")


def test_a_timeout_kills_the_script_and_keeps_its_output():
    run_one("'warm, so that the time limit is not spent on starting'")

    step = run_one("$PID; Start-Sleep 600", timeoutSeconds=2)

    assert step.status == "Failed"
    assert not psutil.pid_exists(int(step.output))


def test_a_step_says_that_it_waits_for_a_host_and_cancel_ends_both(settings, tmp_path):
    close_pool()
    settings.NODEPILOT_PWSH_HOSTS = 1
    path = tmp_path / "pid"
    text = f"$PID > '{path}'; Start-Sleep 600"
    workflow = publish(graph([trigger(), script("a", text)], "start>a"))

    with driving():
        first = verbs.start(None, workflow)
        pid = int(wait_until(lambda: path.exists() and path.read_text()))
        second = verbs.start(None, workflow)
        step_reaches(second, "a", reason__contains="free PowerShell host")
        wait = wait_until(StepWait.objects.first)
        assert (wait.execution_id, wait.things, wait.holder) == (second.pk, "PowerShell hosts", workflow.pk)
        verbs.cancel(None, second)
        verbs.cancel(None, first)

        assert [finish(each)["a"].status for each in (first, second)] == ["Cancelled", "Cancelled"]
        wait_until(lambda: not psutil.pid_exists(pid))
    close_pool()


def test_a_host_that_dies_leaves_the_outcome_unknown_and_is_not_retried():
    step = run_one("Stop-Process -Id $PID", retry=RETRY)

    assert (step.status, step.attempt_count) == ("Failed", 1)
    assert "outcome is unknown" in step.error


def test_a_flood_of_short_lines_names_the_line_limit():
    step = run_one('while ($true) { "`n" * 1000 }')

    assert step.status == "Failed"
    assert "limit of 1,000,000 lines" in step.error


def test_no_part_of_an_output_past_the_limit_is_passed_on(settings):
    settings.NODEPILOT_RESULT_LIMIT_BYTES = 1024 * 1024

    step = run_one("'start'; 'x' * 2MB")

    assert (step.status, step.output, step.trace) == ("Failed", "", "start")
    assert "limit of 1 MiB" in step.error


def test_a_script_fails_when_a_global_that_it_read_at_publishing_is_gone():
    set_global("site", "Graz")
    workflow = publish(chain(script("s", '"/$site/$never"')))
    GlobalVariable.objects.all().delete()

    with driving():
        step = finish(verbs.start(None, workflow))["s"]

    assert (step.status, step.output) == ("Failed", "")
    assert "$site, but the global of that name is gone" in step.error


@pytest.mark.parametrize(
    ("ending", "status"), [("Stop-Process -Id $PID", "Failed"), ("[Environment]::Exit(0)", "Succeeded")]
)
def test_output_is_not_shown_if_a_script_ends_before_its_secret_is_known(ending, status):
    step = run_one(f"$password = 'Gen-' + 4711; $password; Write-Warning $password; sleep 0.3; {ending}")

    assert step.status == status
    assert "4711" not in step.output + step.error + step.warnings_json


def test_an_environment_variable_that_is_named_like_a_secret_is_masked():
    step = run_one("$env:PGPASSWORD = 'Gen-' + 4711; $env:PGUSER = 'postgres'; $env:PGUSER; $env:PGPASSWORD")

    assert (step.status, step.output) == ("Succeeded", "postgres\n***")


def test_an_isolated_script_is_held_to_its_caps():
    step = run_one("sleep 600", isolated=True, maxProcesses=1)

    assert step.status == "Failed"
    assert "maxProcesses" in step.error


def test_windows_powershell_fails_plainly_elsewhere():
    step = run_one("1", engine="PowerShell", retry=RETRY)

    assert (step.status, step.attempt_count) == ("Failed", 1)
    assert "does not run Windows" in step.error


def test_a_script_for_another_machine_does_not_run_here(tmp_path):
    path = tmp_path / "ran"
    remote = node("s", "runScript", {"script": f"1 > '{path}'"}, targetMachineId="server.invalid")

    assert run(chain(remote))["s"].status == "Failed"
    assert not path.exists()


@pytest.mark.parametrize(
    ("config", "codes"),
    [
        ({"script": "Invoke-Expression {{start.output}}"}, ["template-run-as-code"]),
        ({"script": "Start-Job { {{start.output}} }"}, ["template-in-other-session"]),
        ({"script": "1 | % -Parallel { {{start.output}} }"}, ["template-in-other-session"]),
        ({"script": "Start-Job { Invoke-Expression 1 }"}, []),
        ({"script": "1", "maxProcesses": 2}, ["cap-without-isolation"]),
    ],
)
def test_risky_configs_get_a_warning(config, codes):
    report = validate(chain(node("s", "runScript", config)))

    assert ([problem.code for problem in report.warnings], report.errors) == (codes, [])


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("$count", "{{a.param.count}} or {{b.param.count}}"),
        ("$sever", "did you mean 'server'"),
        ("$token", "Write {{a.param.token}}"),
        ("$server; $inner; $count = 1; $Host", ""),
    ],
)
def test_doubtful_short_names_get_a_warning(text, hint):
    first = script("a", "$count = $server = $token = 1; function f { $inner = 1 }")
    second = script("b", "$count = 2; function f { $inner = 1 }")

    report = validate(chain(first, second, script("s", text)))

    found = [problem.message for problem in report.warnings if problem.code == "doubtful-short-name"]
    assert [hint in message for message in found] == [True] * bool(hint)


@pytest.mark.parametrize(
    ("config", "param", "is_warned"),
    [
        ({"script": "if ($pending) { exit 3010 }"}, "exitCode", True),
        ({"script": "if ($pending) { exit 3010 }", "successExitCodes": "0,3010"}, "exitCode", False),
        ({"script": "$why = 'exit 1'; exit 0 # exit 2"}, "exitCode", False),
        ({"script": "$why = 'broken'; exit 1"}, "why", False),
    ],
)
def test_an_exit_code_that_fails_gets_a_warning_only_if_a_condition_asks_for_it(config, param, is_warned):
    asks = compare(output_of("s", param=param), "==", "3010")
    script, decision = node("s", "runScript", config), {"cases": [{"name": "a", "condition": asks}]}

    by_edge = graph([trigger(), script, node("next")], "start>s", edge("s", "next", asks))
    for definition in (by_edge, chain(script, node("d", "decision", decision))):
        assert ("exit-code-fails" in [each.code for each in validate(definition).warnings]) == is_warned


def test_a_misspelt_name_gets_its_hint_from_outside_nested_loops():
    inner = node("inner", "forEach", {"items": "[1]", "inline": graph([script("s", "$sever")])})
    outer = node("outer", "forEach", {"items": "[1]", "inline": graph([inner])})

    report = validate(chain(script("a", "$server = 1"), outer))

    assert any("did you mean 'server'" in problem.message for problem in report.warnings)


def test_reading_a_loops_item_as_json_again_gets_a_warning():
    body = graph([script("s", "$row = $item | ConvertFrom-Json; '{{manual.item}}' | ConvertFrom-Json")])

    report = validate(chain(node("loop", "forEach", {"items": "[{}]", "inline": body})))

    assert [problem.code for problem in report.warnings] == ["json-read-twice"]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"successExitCodes": "0 or 3"}, "such as 0,3"),
        ({"isolated": True, "engine": "runspace"}, "'runspace'"),
    ],
)
def test_a_bad_config_blocks_publishing(config, message):
    [problem] = validate(chain(script("s", "1", **config))).errors

    assert message in problem.message


def test_validation_reads_each_script_of_a_long_chain_only_a_few_times(monkeypatch):
    read, script_type = [], catalog["runScript"]
    names = script_type.param_names
    monkeypatch.setattr(script_type, "param_names", lambda node: read.append(node) or names(node))
    steps = [node(f"s{n}", "runScript", {"script": f"$count{n} = $count{n - 1} + 1"}) for n in range(100)]

    validate(chain(*steps))

    assert 100 <= len(read) <= 300
