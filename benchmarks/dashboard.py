"""What the dashboard costs with a short history and a long one: python -m benchmarks.dashboard --help."""

import argparse
import os
import random
import statistics
import tempfile
import time
from datetime import timedelta
from typing import Any

import django

WORKFLOWS = 50
STEPS_PER_RUN = 10
FEW_RUNS = 1000
LIVE_RUNS = 20
_REPEATS = 21
# The same rows on either database, without a million objects in Python.
_STEPS = """
    INSERT INTO executions_step ({columns}) SELECT {values} FROM executions_execution run, ({positions}) place
    WHERE NOT EXISTS (SELECT 1 FROM executions_step WHERE execution_id = run.id) ORDER BY run.id
"""


def store_runs(workflows: list[Any], count: int, days: int) -> None:
    """Spread evenly over the days up to now, so that the chart's last day grows with the history."""
    from django.utils import timezone

    from executions.models import Execution

    chance, now = random.Random(count), timezone.now()

    def run() -> Execution:
        workflow, at = chance.choice(workflows), now - timedelta(days=days) * chance.random()
        status, outcome = ("Failed", "failed") if chance.random() < 0.05 else ("Succeeded", "ok")
        fields = {"status": status, "outcome": outcome, "created_at": at, "completed_at": at}
        return Execution(workflow=workflow, version=workflow.latest, cluster="default", **fields)

    for done in range(0, count, 10_000):
        Execution.objects.bulk_create(run() for _ in range(min(10_000, count - done)))


def store_steps() -> None:
    from django.db import connection

    from executions.models import Step

    is_sqlite = connection.vendor == "sqlite"
    values = {
        str(field.column): repr(field.get_default()) for field in Step._meta.concrete_fields if not field.null
    } | {
        "id": "substr(run.id, 1, 31) || number" if is_sqlite else "(left(run.id::text, 35) || number)::uuid",
        "execution_id": "run.id",
        "position": "place.number",
        "status": "'Succeeded'",
    }
    positions = " UNION ".join(f"SELECT {number} AS number" for number in range(STEPS_PER_RUN))
    with connection.cursor() as cursor:
        cursor.execute(
            _STEPS.format(columns=", ".join(values), values=", ".join(values.values()), positions=positions)
        )
        if not is_sqlite:
            cursor.execute("ANALYZE")


def median_ms(client: Any) -> float:
    times = []
    for _ in range(_REPEATS):
        began = time.perf_counter()
        assert client.get("/admin/").status_code == 200
        times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def print_plans(client: Any) -> None:
    from django.db import connection

    queries = []

    def note(execute: Any, sql: str, parameters: Any, *rest: Any) -> Any:
        queries.append((sql, parameters))
        return execute(sql, parameters, *rest)

    with connection.execute_wrapper(note):
        client.get("/admin/")
    print(f"{len(queries)} queries")
    with connection.cursor() as cursor:
        for sql, parameters in queries:
            if 'FROM "executions_' in sql:
                cursor.execute(f"{connection.ops.explain_query_prefix()} {sql}", parameters)
                print(sql[:100], *(f"    {row[-1]}"[:150] for row in cursor.fetchall()), sep="\n")


def main(many_runs: int, days: int, *, plans: bool) -> None:
    from django.db import connection
    from django.test import Client

    from executions.models import Execution, Step
    from nodepilot.core.models import User
    from nodepilot.server.preparing import migrate
    from workflows.verbs.editing import Draft, create
    from workflows.verbs.grants import grant

    migrate()
    workflows = [create(None, Draft(f"Job {number}", {"nodes": []})) for number in range(WORKFLOWS)]
    for each in workflows[:LIVE_RUNS]:
        Execution.objects.create(workflow=each, version=each.latest, cluster="default", status="Running")
    clients = {}
    for name, granted in (("admin", []), ("one workflow", workflows[:1]), ("half of them", workflows[::2])):
        user = User.objects.create_user(name, is_staff=True, is_superuser=not granted)
        for workflow in granted:
            grant(None, workflow, user, "edit")
        clients[name] = Client(SERVER_NAME="localhost")
        clients[name].force_login(user)

    results, steps = [], []
    for count in (FEW_RUNS - LIVE_RUNS, many_runs - FEW_RUNS):
        store_runs(workflows, count, days)
        store_steps()
        steps.append(Step.objects.count())
        results.append({name: median_ms(client) for name, client in clients.items()})
    print(f"On {connection.vendor}, with {steps[0]:,} and with {steps[1]:,} steps stored over {days} days")
    for name, client in clients.items():
        few, many = (each[name] for each in results)
        print(f"{name:15} {few:7.1f} ms {many:7.1f} ms   ratio {many / few:.2f}")
        if plans:
            print_plans(client)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=100_000, help=f"with {STEPS_PER_RUN} steps each")
    parser.add_argument("--days", type=int, default=30, help="the history's length")
    parser.add_argument("--database", default="", help="the URL of an empty PostgreSQL database")
    parser.add_argument("--plans", action="store_true", help="print the query plans")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ.update(
            NODEPILOT_HOME=home,
            NODEPILOT_DATABASE_URL=options.database,
            DJANGO_SETTINGS_MODULE="nodepilot.settings",
        )
        django.setup()
        main(options.runs, options.days, plans=options.plans)
