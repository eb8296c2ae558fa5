"""`run`, `validate` and `import`, as a user types them."""

import json
import signal

import pytest

from tests.support.definitions import chain, envelope, graph, node, trigger
from tests.support.passes import full

GREETER = chain(trigger(name="world"), node("out", "returnData", {"data": {"said": "Hello {{manual.name}}"}}))
CALLER = chain(node("call", "startWorkflow", {"workflowNameOrId": "Child"}))
UNKNOWN = chain(node("a", "teleport"))


@pytest.fixture
def file(tmp_path):
    def write(content, name="workflow.json"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return write


def test_run_prints_only_json_and_leaves_the_installation_alone(command, file, tmp_path):
    done = command("run", file(GREETER), "-p", "name=a=b", "--json", NODEPILOT_DATABASE_URL="nonsense")

    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(json.loads(done.stdout)["returnData"]) == {"said": "Hello a=b"}
    assert not (tmp_path / "home").exists()


def test_run_shows_progress_and_exits_1_for_a_failed_run(command, file):
    done = command("run", file(chain(node("a", "log", {"message": "{{manual.absent}}"}))))

    assert done.returncode == 1
    assert "Failed    a" in done.stdout
    assert 'Activity "a" failed: Unresolved' in done.stdout


def test_redirected_output_is_utf8_whatever_the_code_page(command, file):
    done = command("run", file(GREETER), "-p", "name=Łódź ✓", PYTHONIOENCODING="cp1252")

    assert (done.returncode, done.stderr) == (0, "")
    assert "Hello Łódź ✓" in done.stdout


def test_run_needs_only_the_chosen_workflow_and_its_callees_to_be_valid(command, file):
    path = file(envelope(Other=UNKNOWN, Broken=graph([None]), Parent=CALLER, Child=GREETER))

    assert command("run", path, "--workflow", "parent").returncode == 0


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"nodes": [}', [], "workflow.json: Invalid JSON at line 1, column 12"),
        (graph([node("a")], "a>b"), [], "edge 'a-b', target: there is no node 'b'"),
        (
            envelope(Parent=CALLER, Child=UNKNOWN),
            [],
            "workflows[1] (Child): node 'a', data.activityType: unknown type",
        ),
        (GREETER, ["--workflow", "Absent"], "There is no workflow 'Absent'"),
        (GREETER, ["-p", "name"], "KEY=VALUE"),
        (GREETER, ["-p", "nmae=a"], "The input 'nmae' is not among"),
    ],
    ids=["broken JSON", "dangling edge", "invalid callee", "unknown workflow", "bad parameter", "bad input"],
)
def test_run_refuses_bad_input_with_one_message(command, file, content, options, message):
    done = command("run", file(content), *options, "--json")

    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


def test_ctrl_c_cancels_the_run(installation, file):
    process = installation.start("run", file(chain(node("a", "delay", {"seconds": 600}))))
    process.says("Waiting 600 seconds")

    assert process.stop(signal.SIGINT) == 1
    assert "Run Cancelled" in process.output


def test_validate_passes_with_warnings_and_fails_with_errors(command, file):
    doubtful, invalid = file(graph([node("a")]), "doubtful.json"), file(UNKNOWN, "invalid.json")

    passed, failed = command("validate", doubtful), command("validate", invalid, "absent.json", doubtful)

    assert (passed.returncode, failed.returncode) == (0, 2)
    assert "no enabled trigger" in passed.stdout
    assert "unknown type 'teleport'" in failed.stderr
    assert "absent.json: No such file" in failed.stderr


@pytest.mark.parametrize("installation", ["migrated", full("empty")], indirect=True)
def test_import_stores_the_valid_workflows_and_exits_2_if_it_skipped_any(installation, file):
    path = file(envelope(Good=GREETER, Broken=graph([None])))

    preview = installation.command("import", path, "--dry-run")
    done = installation.command("import", path, "--json")

    assert "Would import 'Good'" in preview.stdout
    assert (done.returncode, json.loads(done.stdout)["created"]) == (2, 1)
    assert installation.sql("SELECT name FROM workflows_workflow") == [("Good",)]


@pytest.mark.parametrize("variable", ["LEASE_SECONDS", "TIME_ZONE", "DATABASE_URL", "ENCRYPTION_KEYS"])
def test_a_bad_setting_is_named(command, variable):
    done = command("worker", **{f"NODEPILOT_{variable}": "nonsense"})

    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert f"NODEPILOT_{variable}" in done.stderr


def test_help_lists_our_commands_first(command):
    assert command("--help").stdout.splitlines()[2].split()[0] == "serve"
