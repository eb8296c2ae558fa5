"""Deletes ended runs a few at a time, however many steps they have and however large their results are."""

import time
from uuid import UUID

from django.db import connection
from django.db.models import QuerySet

from executions.models import Execution, Step
from nodepilot.core import quick_sql

RUNS_PER_BATCH = 200
STEPS_PER_BATCH = 2000
_CPU_SECONDS_PER_BATCH = 0.25


def next_batch(runs: QuerySet[Execution]) -> list[UUID]:
    chosen, steps = [], 0
    for pk, size in runs.values_list("pk", "version__activity_count")[:RUNS_PER_BATCH]:
        chosen.append(pk)
        if (steps := steps + size) >= STEPS_PER_BATCH:
            break
    return chosen


def delete_first_of(run_ids: list[UUID]) -> int:
    """Call in a transaction. Returns how many it deleted."""
    if connection.vendor == "sqlite":
        # It reads every page of a result to free it, and holds the write lock meanwhile.
        deadline = time.thread_time() + _CPU_SECONDS_PER_BATCH
        for done, pk in enumerate(run_ids, 1):
            quick_sql.execute(f"DELETE FROM {Step._meta.db_table} WHERE execution_id = %s", pk)
            if time.thread_time() > deadline:
                run_ids = run_ids[:done]
                break
    return Execution.objects.filter(pk__in=run_ids).only("pk").delete()[1].get(Execution._meta.label, 0)
