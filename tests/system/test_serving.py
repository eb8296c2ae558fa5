"""`serve`, `worker` and `qcluster` as processes: first start, stopping, and what the supervisor repairs."""

import http.client
import os
import signal
import socket
import stat
import sys
from contextlib import ExitStack, closing

import psutil
import pytest
import requests

from nodepilot.server.gateway import THREADS
from tests.support.definitions import chain, node
from tests.support.engine import wait_until
from tests.support.passes import full


@pytest.mark.parametrize("installation", ["empty"], indirect=True)
def test_the_first_start_prints_a_password_once_and_brings_examples_that_run(installation):
    installation.configure(ADMIN_PASSWORD="")
    first = installation.start("serve", "--port", "0")
    password = first.says(r"password (\S+)")[1]
    url = first.says(r"running at (http://127.0.0.1:\d+)/")[1]
    login = requests.post(
        f"{url}/api/auth/login", json={"username": "admin", "password": password}, timeout=30
    )

    assert login.status_code == 200
    assert first.stop() == 0
    second = installation.start("serve", "--port", "0")
    second.says("running at")
    assert "password" not in second.output
    assert {stat.S_IMODE(key.stat().st_mode) for key in installation.home.glob("*.key")} == {0o600}


def test_every_example_succeeds(installation):
    installation.serve()

    runs = [installation.execute(workflow["id"]) for workflow in installation.api("GET", "/workflows")]

    assert len(runs) >= 3
    assert {installation.finish(run)["outcome"] for run in runs} == {"ok"}


def test_a_connection_stays_open_after_a_refusal(installation):
    installation.serve("web")
    connection = http.client.HTTPConnection(installation.url.removeprefix("http://"), timeout=60)

    def post(path, body):
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        with connection.getresponse() as response:
            response.read()
            return response.status, response.getheader("Connection")

    with closing(connection):
        assert post("/api/tokens", b"{}") == (401, None)
        assert post("/api/tokens", None) == (401, None)
        assert post("/api/auth/login", b"{}") == (400, None)
        assert post("/api/auth/login", iter([b"{", b"}"])) == (400, None)
        assert post("/api/tokens", b"{}") == (401, None)


@pytest.mark.full
@pytest.mark.only_postgresql
def test_while_the_database_hangs_the_server_is_live_but_not_ready(installation):
    installation.serve("web")
    address = installation.url.removeprefix("http://")

    def ask(path):
        connection = stack.enter_context(closing(http.client.HTTPConnection(address, timeout=60)))
        connection.request("GET", path)
        return connection

    with ExitStack() as stack:
        with installation.connect() as database, database.transaction():
            database.execute("LOCK TABLE core_user, workflows_workflow")
            for number in range(20):
                ask(f"/api/webhooks/{number}")
            waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            waiting += " AND wait_event_type = 'Lock'"
            wait_until(lambda: installation.sql(waiting) == [(THREADS,)], what="every thread to hang")

            assert ask("/healthz/ready").getresponse().status == 503
            assert ask("/healthz/live").getresponse().status == 200
        wait_until(lambda: ask("/healthz/ready").getresponse().status == 200)


def test_a_port_in_use_is_refused_plainly(installation):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = installation.command("serve", "--port", taken.getsockname()[1])

    assert done.returncode == 2
    assert "already in use" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("way", "spawns"),
    [
        full("SIGTERM", False),
        full("Ctrl-C", False),
        ("Ctrl-C", True),
        full("SIGTERM to every process", False),
    ],
)
def test_stopping_lets_the_running_step_finish_and_hands_the_run_over(installation, marks, way, spawns):
    installation.environment["TEST_PLATFORM"] = "darwin" if spawns else sys.platform
    server = installation.serve()
    del installation.environment["TEST_PLATFORM"]
    run = installation.execute(
        installation.publish(chain(marks.step("slow", gated=True), marks.step("after")))
    )
    wait_until(lambda: marks.of("slow"))
    assert ("--multiprocessing-fork" in psutil.Process(installation.driver_pid()).cmdline()) == spawns

    server.tree()
    if way == "Ctrl-C":
        os.killpg(server.popen.pid, signal.SIGINT)
    elif way == "SIGTERM":
        server.popen.terminate()
    else:
        server.signal_all(signal.SIGTERM)
    wait_until(lambda: installation.sql("SELECT 1 FROM executions_driverlease WHERE NOT has_room"))
    marks.open_gate()

    assert server.popen.wait(timeout=60) == 0
    wait_until(lambda: not server.tree(), what="every process to end")
    assert "Traceback" not in server.output
    assert marks.of("after") == []
    installation.serve()
    assert installation.finish(run)["status"] == "Succeeded"
    assert marks.of("slow") == marks.of("after") == [run]


def test_a_step_that_outlasts_the_grace_period_is_reported_as_interrupted(installation, marks):
    installation.configure(STOP_GRACE_SECONDS=0)
    server = installation.serve()
    run = installation.execute(installation.publish(chain(marks.step("slow", gated=True))))
    wait_until(lambda: marks.of("slow"))

    assert server.stop() == 0
    installation.serve()

    assert "outcome unknown" in installation.finish(run)["errorMessage"]
    assert marks.of("slow") == [run]


def test_nothing_outlives_a_killed_supervisor(installation):
    server = installation.serve()
    installation.driver_pid()
    server.tree()

    server.popen.kill()

    wait_until(lambda: not server.tree(), what="the orphans to end")
    assert installation.sql("SELECT * FROM executions_driverlease") == []


@pytest.mark.parametrize("victim", [full("main process"), "sentinel", full("idle workers"), full("frozen")])
def test_the_supervisor_replaces_a_broken_cluster(installation, victim):
    server = installation.serve()
    workflow = installation.publish(chain(node("a")))
    driver = psutil.Process(installation.driver_pid())
    sentinel = driver.parent()
    old = {sentinel.parent(), sentinel, *sentinel.children()}
    server.tree()

    if victim == "frozen":
        # Until the supervisor has seen a worker beat, it allows for a slow start.
        beats = set()
        query = "SELECT seen_at FROM core_clusterheartbeat"
        wait_until(lambda: beats.update(installation.sql(query)) or len(beats) > 3, pause=0.2)
        for process in old:
            process.suspend()
    else:
        others = [process for process in sentinel.children() if process != driver]
        for process in {"main process": [sentinel.parent()], "sentinel": [sentinel], "idle workers": others}[
            victim
        ]:
            process.kill()

    wait_until(lambda: not old & set(server.tree()), what="the old cluster to be gone", pause=0.2)
    assert installation.finish(installation.execute(workflow))["status"] == "Succeeded"


@pytest.mark.full
def test_a_bare_cluster_winds_down_when_its_main_process_is_killed(installation):
    installation.serve("web")
    cluster = installation.start("qcluster")
    assert installation.finish(installation.execute(installation.publish(chain())))["status"] == "Succeeded"
    cluster.tree()

    cluster.popen.kill()

    wait_until(lambda: not cluster.tree(), what="the orphans to end")


@pytest.mark.full
def test_a_named_cluster_takes_only_its_own_runs(installation):
    installation.serve("web")
    installation.start("qcluster", "--name", "dmz")
    ordinary, zoned = installation.publish(chain(), "Ordinary"), installation.publish(chain(), "Zoned")
    installation.sql("UPDATE workflows_workflow SET cluster = 'dmz' WHERE name = 'Zoned' RETURNING 1")

    left = installation.execute(ordinary)

    assert installation.finish(installation.execute(zoned))["worker"].startswith("dmz (")
    assert installation.api("GET", f"/executions/{left}")["status"] == "Pending"


def test_with_one_run_per_task_each_run_has_a_task_of_its_own(installation):
    installation.configure(RUNS_PER_TASK=1)
    installation.serve()
    workflow = installation.publish(chain(node("a")))

    runs = [installation.execute(workflow) for _ in range(10)]

    assert len({installation.finish(run)["task"] for run in runs}) == 10
