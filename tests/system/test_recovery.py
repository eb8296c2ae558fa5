"""Workers are killed and frozen, and the database restarts. All processes are real."""

import json
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest

from tests import settings
from tests.support.definitions import chain, edge, graph, node, trigger
from tests.support.engine import wait_until
from tests.support.passes import on_postgresql_unless_all


@on_postgresql_unless_all
def test_killing_the_worker_amid_50_runs_leaves_none_stuck_and_repeats_no_finished_step(installation, marks):
    installation.serve("web")
    worker = installation.start("worker")
    pause = node("pause", "delay", {"seconds": "{{manual.pause}}"})
    steps = [
        marks.step("first"),
        pause,
        *(marks.step(f"middle{n}") for n in range(8)),
        marks.step("last", gated=True),
    ]
    workflow = installation.publish(chain(*steps))
    runs = [installation.execute(workflow, pause=number / 10) for number in range(50)]
    wait_until(lambda: len(marks.of("last")) >= 10)

    worker.kill_all()
    finished = installation.sql(
        "SELECT execution_id, node_id FROM executions_step WHERE status = 'Succeeded'"
    )
    assert installation.sql("SELECT count(*) FROM executions_execution WHERE completed_at IS NULL") == [(50,)]
    marks.open_gate()
    installation.start("worker")
    ended = [installation.finish(run) for run in runs]

    effects = Counter(marks.file.read_text().splitlines())
    assert set(effects.values()) == {1}
    assert len(finished) > 100
    failed = [step for run in ended for step in run["steps"].values() if step["status"] != "Succeeded"]
    assert len(failed) >= 10
    assert all("outcome unknown" in step["errorOutput"] for step in failed)
    for run in ended:
        for name, step in run["steps"].items():
            if step["status"] == "Succeeded" and step["stepType"] == "mark":
                assert effects[f"{name} {run['id']}"] == 1


def test_an_interrupted_step_is_repeated_only_if_it_reads_or_its_author_allows_it(installation, marks):
    installation.serve()
    allowed = {"maxAttempts": 2, "initialDelayMs": 0, "onUnknown": True}
    steps = [
        marks.step("reads", gated=True, harmless=True),
        marks.step("writes", gated=True, retry={"maxAttempts": 5}),
        marks.step("allowed", gated=True, retry=allowed),
    ]
    edges = ["start>reads", "start>writes", "start>allowed", edge("writes", "handler", "writes.failed")]
    run = installation.execute(installation.publish(graph([trigger(), *steps, node("handler")], *edges)))
    wait_until(lambda: len(marks.file.read_text().splitlines()) == 3)

    installation.kill_drivers()
    marks.open_gate()
    steps = installation.finish(run)["steps"]

    assert [len(marks.of(name)) for name in ("reads", "writes", "allowed")] == [2, 1, 2]
    assert [steps[name]["status"] for name in ("reads", "writes", "allowed", "handler")] == [
        "Succeeded",
        "Failed",
        "Succeeded",
        "Succeeded",
    ]


def test_later_steps_get_a_secret_after_a_crash_and_nothing_shows_it(installation, marks):
    server = installation.serve()
    secret = "hunter2-Grüße"
    created = installation.api("POST", "/global-variables", {"name": "pw", "value": secret, "isSecret": True})
    workflow = installation.publish(
        chain(
            node("copy", "returnData", {"data": {"value": "{{globals.pw}}"}}),
            marks.step("barrier"),
            marks.step("wait", gated=True, harmless=True),
            marks.step("use", line="use {{copy.param.value}}"),
            node("tell", "log", {"message": "{{use.output}}"}),
        )
    )
    run = installation.execute(workflow)
    wait_until(lambda: marks.of("wait"))
    installation.api("DELETE", f"/global-variables/{created['id']}?force=true")

    installation.kill_drivers()
    marks.open_gate()
    ended = installation.finish(run)

    assert marks.of("use") == [secret]
    assert ended["steps"]["tell"]["output"] == "use ***"
    stored = [installation.sql(f"SELECT * FROM executions_{table}") for table in ("step", "execution")]
    assert "hunter2" not in json.dumps(ended) + server.output + repr(stored)


@on_postgresql_unless_all
def test_a_frozen_worker_that_wakes_after_losing_its_lease_changes_nothing(installation, marks):
    installation.serve("web")
    frozen = installation.start("worker")
    workflow = installation.publish(chain(marks.step("slow", gated=True), marks.step("after"), node("end")))
    runs = [installation.execute(workflow) for _ in range(5)]
    wait_until(lambda: len(marks.of("slow")) == 5)
    _freeze(installation, frozen)
    marks.open_gate()
    successor = installation.start("worker")
    for run in runs:
        assert "outcome unknown" in installation.finish(run)["errorMessage"]
    successor.stop()

    def snapshot():
        tables = ("execution", "step", "signal")
        return [installation.sql(f"SELECT * FROM executions_{table} ORDER BY id") for table in tables]

    before = snapshot()
    frozen.signal_all(signal.SIGCONT)
    frozen.says("has lost its lease")
    installation.driver_pid()

    assert snapshot() == before
    assert sorted(marks.of("after")) == sorted(runs)


def _freeze(installation, process):
    """Not while it holds SQLite's write lock, which only its own supervisor could take from it."""
    while True:
        process.signal_all(signal.SIGSTOP)
        try:
            with closing(installation.connect(timeout=1)) as connection:
                connection.execute("BEGIN" if installation.database_url else "BEGIN IMMEDIATE")
            return
        except sqlite3.OperationalError:
            process.signal_all(signal.SIGCONT)
            time.sleep(0.1)


def test_a_loop_goes_on_after_a_crash_and_runs_each_item_once(installation, marks):
    installation.serve()
    installation.publish(
        chain(marks.step("item", line="item {{manual.item}}"), marks.step("hold", gated=True, harmless=True)),
        "Child",
    )
    loop = {"childWorkflowNameOrId": "Child", "items": json.dumps(list(range(12))), "maxParallelism": 3}
    run = installation.execute(installation.publish(chain(node("loop", "forEach", loop))))
    wait_until(lambda: len(marks.of("hold")) == 3)
    wait_until(
        lambda: (
            len(
                installation.sql(
                    "SELECT 1 FROM executions_step WHERE node_id = 'item' AND status = 'Succeeded'"
                )
            )
            == 3
        )
    )

    installation.kill_drivers()
    marks.open_gate()

    assert installation.finish(run)["status"] == "Succeeded"
    assert sorted(map(int, marks.of("item"))) == list(range(12))


def test_a_run_that_kills_its_workers_fails_alone(installation, marks):
    installation.serve()
    innocent = installation.execute(
        installation.publish(chain(marks.step("wait", gated=True, harmless=True)))
    )
    wait_until(lambda: marks.of("wait"))

    poison = installation.finish(installation.execute(installation.publish(chain(node("boom", "crash")))))
    marks.open_gate()

    assert poison["status"] == "Failed"
    assert "worker died" in poison["errorMessage"]
    assert installation.finish(innocent)["status"] == "Succeeded"


def test_a_run_whose_worker_is_dead_can_be_cancelled_without_one(installation, marks):
    installation.serve("web")
    worker = installation.start("worker")
    run = installation.execute(installation.publish(chain(marks.step("slow", gated=True), node("end"))))
    wait_until(lambda: marks.of("slow"))
    worker.kill_all()

    def cancelled():
        installation.api("POST", f"/executions/{run}/cancel")
        return installation.api("GET", f"/executions/{run}")["status"] == "Cancelled"

    wait_until(cancelled, pause=0.5)

    steps = installation.finish(run)["steps"]
    assert (steps["slow"]["status"], steps["end"]["status"]) == ("Cancelled", "Skipped")
    assert "outcome unknown" in steps["slow"]["reason"]


@pytest.mark.only_postgresql
def test_running_steps_live_through_a_database_restart(installation, marks):
    server = installation.serve()
    workflow = installation.publish(chain(marks.step("slow", gated=True), marks.step("after")))
    runs = [installation.execute(workflow) for _ in range(5)]
    wait_until(lambda: len(marks.of("slow")) == 5)

    settings.POSTGRES.restart()
    marks.open_gate()

    assert [installation.finish(run)["status"] for run in runs] == ["Succeeded"] * 5
    assert sorted(marks.of("slow")) == sorted(marks.of("after")) == sorted(runs)
    assert "Traceback" not in server.output
