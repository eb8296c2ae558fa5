"""What "Used by" costs with little stored and with 100 times that: python -m benchmarks.used_by --help."""

import argparse
import os
import tempfile
import time
from itertools import pairwise
from typing import Any

import django

from benchmarks.dashboard import store_runs

TEAMS = 4
"""Each has a machine, a credential, a global, a child workflow that uses them, and its callers."""
CALLERS = 4
RUNS_PER_TEAM = 250
GROWTH = 100
_REPEATS = 41


def _definition(number: int, type_name: str, config: dict[str, Any]) -> dict[str, Any]:
    steps = [{"activityType": "manualTrigger"}, {"activityType": type_name, "config": config}]
    script = {"script": f"Get-Item $path{number}"}
    steps += [{"activityType": "runScript", "config": script, "targetMachineId": f"web{number}"}] * 3
    steps += [{"activityType": "log", "config": {"message": f"{{{{globals.path{number}}}}}"}}] * 3
    ids = [f"step{at}" for at in range(len(steps))]
    return {
        "nodes": [{"id": id, "type": "activity", "data": data} for id, data in zip(ids, steps, strict=True)],
        "edges": [{"id": target, "source": source, "target": target} for source, target in pairwise(ids)],
    }


def store_team(number: int) -> dict[str, Any]:
    """Every workflow has a published version and a newer draft."""
    from workflows.models import Credential, GlobalVariable, Machine
    from workflows.verbs.editing import Draft, create, save
    from workflows.verbs.publishing import publish

    credential = Credential.objects.create(name=f"Account {number}", username="svc")
    machine = Machine.objects.create(
        name=f"web{number}", hostname=f"web{number}.invalid", default_credential=credential
    )
    variable = GlobalVariable.objects.create(name=f"path{number}")
    calling = _definition(number, "startWorkflow", {"workflowNameOrId": f"Child {number}"})
    drafts = [Draft(f"Child {number}", _definition(number, "log", {"message": "Hello"}))]
    drafts += [Draft(f"Caller {number}.{each}", calling) for each in range(CALLERS)]
    workflows = [create(None, draft) for draft in drafts]
    for workflow, draft in zip(workflows, drafts, strict=True):
        publish(None, workflow)
        save(None, workflow, draft)
    store_runs(workflows, RUNS_PER_TEAM, 30)
    return {"machine": machine, "credential": credential, "variable": variable, "workflow": workflows[0]}


def best_ms(client: Any, method: str, url: str, status: int) -> float:
    times = []
    for _ in range(_REPEATS):
        began = time.perf_counter()
        response = client.generic(method, url)
        times.append(time.perf_counter() - began)
        assert (response.status_code, "Caller 0.0" in response.text) == (status, True), url
    return 1000 * min(times)


def main() -> None:
    from django.db import connection, transaction
    from django.test import Client

    from nodepilot.core.api.authentication import issue_token
    from nodepilot.core.models import User
    from nodepilot.server.preparing import migrate
    from workflows.models import Workflow

    migrate()
    admin = User.objects.create_superuser("admin")
    client = Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {issue_token(admin)[0]}"})
    client.force_login(admin)
    first = store_team(0)
    calls = {kind: ("GET", f"/api/dependencies/{kind}/{row.pk}", 200) for kind, row in first.items()}
    calls["a machine's page"] = ("GET", f"/admin/workflows/machine/{first['machine'].pk}/change/", 200)
    calls["a refused deletion"] = ("DELETE", f"/api/global-variables/{first['variable'].pk}", 409)

    results, counts = [], []
    for numbers in (range(1, TEAMS), range(TEAMS, TEAMS * GROWTH)):
        for number in numbers:
            with transaction.atomic():
                store_team(number)
        if connection.vendor == "postgresql":
            connection.cursor().execute("ANALYZE")
        counts.append(Workflow.objects.count())
        results.append({name: best_ms(client, *call) for name, call in calls.items()})
    print(f"On {connection.vendor}, with {counts[0]:,} and with {counts[1]:,} workflows")
    for name in calls:
        few, many = (each[name] for each in results)
        print(f"{name:20} {few:7.1f} ms {many:7.1f} ms   ratio {many / few:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--database", default="", help="the URL of an empty PostgreSQL database")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ.update(
            NODEPILOT_HOME=home,
            NODEPILOT_DATABASE_URL=options.database,
            DJANGO_SETTINGS_MODULE="nodepilot.settings",
        )
        django.setup()
        main()
