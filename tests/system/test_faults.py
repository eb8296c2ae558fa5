"""The short, seeded version of benchmarks/faults.py, and work that crosses hosts and zones."""

import pytest

from tests import settings
from tests.support.definitions import chain, node
from tests.support.faults import Storm
from tests.support.http import HttpServer

pytestmark = pytest.mark.only_postgresql


def test_no_fault_loses_a_run_leaves_one_stuck_or_repeats_an_effect(installation):
    faults = ("kill_driver", "kill_sentinel", "kill_worker", "freeze_worker", "crash_database", "roll")
    with HttpServer() as server:
        outcome = Storm(installation, settings.POSTGRES, server, seed=1).blow(
            runs=60, rounds=1, faults=faults
        )

    assert (len(outcome.accepted), outcome.breaches) == (60, [])
    workers = installation.sql("SELECT DISTINCT worker FROM executions_execution")
    assert len(workers) > 1


def test_a_child_runs_in_the_cluster_of_its_own_workflow(installation):
    installation.serve()
    child = installation.publish(chain(node("inside")), "Child")
    installation.sql(f"UPDATE workflows_workflow SET cluster = 'dmz' WHERE id = '{child}' RETURNING id")
    run = installation.execute(
        installation.publish(chain(node("call", "startWorkflow", {"workflowNameOrId": child})))
    )
    installation.start("worker", "--cluster", "dmz")

    parent = installation.finish(run)

    called = installation.api("GET", f"/executions?parentId={run}")["items"][0]
    assert (parent["status"], parent["worker"].split()[0], called["worker"].split()[0]) == (
        "Succeeded",
        "default",
        "dmz",
    )
