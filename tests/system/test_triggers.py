"""Real workers watch triggers, and are killed and stopped meanwhile."""

import hashlib
import json
import os
import signal
import time
from datetime import datetime
from itertools import pairwise
from uuid import UUID

import pytest

from tests import settings
from tests.support.definitions import chain, node
from tests.support.engine import wait_until

LEADS = "This worker watches the triggers"
EVERY_SECOND = chain(
    node("start", "scheduleTrigger", {"cronExpression": "* * * * * ?", "overlap": "allow"}), node("a")
)


def inputs(installation, trigger):
    query = f"SELECT inputs_json FROM executions_execution WHERE triggered_by = '{trigger}'"
    return [json.loads(row[0]) for row in installation.sql(query)]


def fired(installation, more):
    """The seconds between the firings, once there are that many more."""
    least = len(inputs(installation, "scheduleTrigger")) + more
    wait_until(lambda: len(inputs(installation, "scheduleTrigger")) >= least, pause=0.2)
    times = sorted(
        datetime.fromisoformat(each["firedAt"]) for each in inputs(installation, "scheduleTrigger")
    )
    return [round((later - earlier).total_seconds()) for earlier, later in pairwise(times)]


def wait_for_row(installation, query):
    return wait_until(lambda: installation.sql(query), what=query, pause=0.2)[0][0]


@pytest.mark.skipif(settings.POSTGRES, reason="The test below covers PostgreSQL.")
def test_a_file_written_in_ten_pieces_starts_one_run_and_a_killed_watcher_is_replaced(installation, tmp_path):
    (inbox := tmp_path / "inbox").mkdir()
    server = installation.serve()
    whole = hashlib.sha256(bytes(10_000_000)).hexdigest()
    check = node(
        "check", "fileHash", {"path": "{{manual.filePath}}", "expected": whole}, targetMachineId="localhost"
    )
    installation.publish(chain(node("start", "fileWatcherTrigger", {"directory": str(inbox)}), check))
    wait_for_row(installation, "SELECT 1 FROM triggers_triggersource WHERE health = 'healthy'")

    for _ in range(10):
        with (inbox / "big.bin").open("ab") as file:
            file.write(bytes(1_000_000))
        time.sleep(0.15)

    run = installation.finish(UUID(wait_for_row(installation, "SELECT id FROM executions_execution")))
    assert (run["triggeredBy"], run["status"]) == ("fileWatcherTrigger", "Succeeded")

    (pid_file,) = installation.home.glob("watch_triggers-*.pid")
    # The first watcher says it too, if it started after the workflow was published.
    jumps = server.output.count("jumps from")
    os.kill(int(pid_file.read_text()), signal.SIGKILL)
    wait_until(lambda: server.output.count("jumps from") > jumps, what="the next watcher", pause=0.2)
    (inbox / "next.bin").touch()

    wait_until(lambda: len(inputs(installation, "fileWatcherTrigger")) > 1, pause=0.2)
    assert server.stop() == 0
    assert sorted(each["fileName"] for each in inputs(installation, "fileWatcherTrigger")) == [
        "big.bin",
        "next.bin",
    ]
    assert (
        installation.sql("SELECT 1 FROM triggers_watcherlease") == list(installation.home.glob("*.pid")) == []
    )
    assert "Traceback" not in server.output


@pytest.mark.only_postgresql
def test_no_instant_fires_twice_through_a_database_restart_a_handover_and_a_killed_leader(
    installation, tmp_path
):
    (inbox := tmp_path / "inbox").mkdir()
    installation.serve("web")
    first = installation.start("qcluster")
    first.says(LEADS)
    second = installation.start("qcluster")
    installation.publish(EVERY_SECOND)
    config = {"directory": str(inbox), "settleSeconds": 0.2}
    installation.publish(chain(node("start", "fileWatcherTrigger", config)), "Files")
    standby = "SELECT 1 FROM triggers_watcherlease WHERE NOT is_leader"
    wait_for_row(installation, standby)
    fired(installation, 2)

    with settings.POSTGRES.down():
        (inbox / "during the outage").touch()
        time.sleep(5)  # Longer than the lease.

    assert set(fired(installation, 2)) == {1}
    assert [each["fileName"] for each in inputs(installation, "fileWatcherTrigger")] == ["during the outage"]

    leader, other = (second, first) if LEADS in second.output else (first, second)
    wait_for_row(installation, standby)
    assert leader.stop() == 0
    assert "handed over" in leader.output
    assert set(fired(installation, 2)) == {1}

    last = installation.start("qcluster")
    wait_for_row(installation, standby)
    other.kill_all()
    last.says("jumps from")

    gaps = fired(installation, 2)
    skipped = wait_for_row(installation, "SELECT SUM(fires_skipped) FROM triggers_triggersource")
    assert sorted(set(gaps)) == [1, skipped + 1]
    assert len(inputs(installation, "fileWatcherTrigger")) == 1
    assert not any("Traceback" in each.output for each in (first, second, last))
