"""The run search with a short history and one 100 times as long: python -m benchmarks.search --help."""

import argparse
import json
import multiprocessing
import os
import random
import statistics
import tempfile
import time
import uuid
from contextlib import suppress
from datetime import timedelta
from itertools import product
from typing import Any

import django

from tests.support.postgres import PostgresServer

WORKFLOWS = 50
FEW_RUNS = 1024
"""Whole batches, so that neither history has runs that wait for the index."""
_REPEATS = 11
_DAYS = 30
_RARE = "zimmermann"
SEARCHES = {
    "a rare word": _RARE,
    "no match": "certificate",
    "a common word": "north",
    "two common words": "north production",
    "two that never meet": "north south",
}
_LISTS = {"admin": "/admin/executions/execution/?q=", "API": "/api/executions?search="}


def store_runs(workflows: list[Any], count: int) -> None:
    """Half of them are in the north, and seven in ten in production."""
    from django.utils import timezone

    from executions.models import Execution

    chance, now = random.Random(count), timezone.now()

    def run() -> Execution:
        workflow, at = chance.choice(workflows), now - timedelta(_DAYS * chance.random())
        host = f"web{chance.randrange(500)}.example.org"
        inputs = {
            "host": host,
            "region": chance.choice(["north", "south"]),
            "stage": "production" if chance.random() < 0.7 else "test",
            "ticket": f"INC{chance.randrange(10**7):07}",
            "request": str(uuid.UUID(int=chance.getrandbits(128))),
        }
        fields = {"status": "Succeeded", "outcome": "ok", "created_at": at, "completed_at": at}
        if chance.random() < 0.05:
            error = f"Step 'Copy' failed: {host} did not answer within {chance.randrange(99)} seconds."
            fields |= {"status": "Failed", "outcome": "failed", "error_message": error}
        fields |= {"inputs_json": json.dumps(inputs), "cluster": "default", "triggered_by": "api"}
        return Execution(workflow=workflow, version=workflow.latest, **fields)

    for done in range(0, count, 10_000):
        Execution.objects.bulk_create(run() for _ in range(min(10_000, count - done)))


def fill(runs: int) -> dict[str, Any]:
    """Returns a client for each user."""
    from django.db import connection
    from django.test import Client

    from executions.models import Execution
    from executions.search.indexing import add_batch
    from nodepilot.core.models import User
    from nodepilot.server.preparing import migrate
    from workflows.verbs.editing import Draft, create
    from workflows.verbs.grants import grant

    migrate()
    workflows = [create(None, Draft(f"Job {number}", {"nodes": []})) for number in range(WORKFLOWS)]
    store_runs(workflows, runs)
    oldest = Execution.objects.filter(workflow=workflows[0]).order_by("created_at").values("pk")[:3]
    Execution.objects.filter(pk__in=oldest).update(inputs_json=json.dumps({"user": _RARE}))
    began = time.process_time()
    while add_batch():
        pass
    print(f"Indexing {runs:,} runs took {1000 * (time.process_time() - began) / runs:.2f} ms of CPU each")
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")
    clients = {}
    for name, granted in (("sees all", []), ("sees half", workflows[::2])):
        user = User.objects.create_user(name, is_staff=True, is_superuser=not granted)
        for workflow in granted:
            grant(None, workflow, user, "view")
        clients[name] = Client(SERVER_NAME="localhost")
        clients[name].force_login(user)
    return clients


def serve(runs: int, database: str, pipe: Any) -> None:
    """One history, in a process of its own. It answers each request with the time that it took."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ.update(
            NODEPILOT_HOME=home, NODEPILOT_DATABASE_URL=database, DJANGO_SETTINGS_MODULE="nodepilot.settings"
        )
        django.setup()
        clients = fill(runs)
        pipe.send(list(clients))
        for user, url in iter(pipe.recv, None):
            began = time.perf_counter()
            assert clients[user].get(url).status_code == 200
            pipe.send(1000 * (time.perf_counter() - began))


def compare(many_runs: int, databases: list[str]) -> None:
    """The two histories take turns, so that a busy moment slows both."""
    pipes = []
    for runs, database in zip((FEW_RUNS, many_runs), databases, strict=True):
        near, far = multiprocessing.Pipe()
        multiprocessing.Process(target=serve, args=(runs, database, far)).start()
        far.close()
        pipes.append(near)

    def timed(pipe: Any, user: str, url: str) -> float:
        pipe.send((user, url))
        return float(pipe.recv())

    try:
        users, _ = (pipe.recv() for pipe in pipes)
        for user, (place, url), (name, words) in product(users, _LISTS.items(), SEARCHES.items()):
            rounds = [[timed(pipe, user, url + words) for pipe in pipes] for _ in range(_REPEATS)]
            few, many = map(statistics.median, zip(*rounds, strict=True))
            print(f"{user:10} {place:6} {name:20} {few:6.1f} ms {many:6.1f} ms   ratio {many / few:.2f}")
    finally:
        for pipe in pipes:
            with suppress(OSError):
                pipe.send(None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=100 * FEW_RUNS)
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    options = parser.parse_args()
    if options.only != "postgresql":
        print(f"On SQLite, with {FEW_RUNS:,} and with {options.runs:,} runs", flush=True)
        compare(options.runs, ["", ""])
    if options.only != "sqlite":
        print(f"On PostgreSQL, with {FEW_RUNS:,} and with {options.runs:,} runs", flush=True)
        with PostgresServer() as server:
            compare(options.runs, [server.create_database(name) for name in ("few", "many")])
