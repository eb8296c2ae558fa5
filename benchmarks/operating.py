"""What a scrape, a backup and retention cost with a short history and a long one, on SQLite.

python -m benchmarks.operating --help
"""

import argparse
import os
import statistics
import tempfile
import timeit
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import django

from benchmarks.dashboard import FEW_RUNS, STEPS_PER_RUN, store_runs, store_steps

_DAYS = 30
_MIB = 1024 * 1024


def median_ms(work: Callable[[], object]) -> float:
    return 1000 * statistics.median(timeit.repeat(work, number=1, repeat=9))


def measure(backup: Path) -> dict[str, float]:
    from django.conf import settings

    from nodepilot.operations import retention
    from nodepilot.operations.backups.writing import write_backup
    from nodepilot.operations.metrics.subjects import DatabaseCollector

    settings.NODEPILOT_KEEP_RUNS_DAYS = _DAYS + 1
    found = {
        "scrape, ms": median_ms(lambda: list(DatabaseCollector().collect())),
        "retention with nothing due, ms": median_ms(retention.prune),
    }
    tracemalloc.start()
    write_backup(backup, "a passphrase")
    found["Python's memory in a backup, MiB"] = tracemalloc.get_traced_memory()[1] / _MIB
    tracemalloc.stop()
    return found


def print_levelling(workflow: Any, runs: int) -> None:
    """Each round adds the same number of runs, and retention takes those of the round before."""
    from django.conf import settings
    from django.db import connection

    from nodepilot.operations import retention

    settings.NODEPILOT_KEEP_RUNS_DAYS = _DAYS
    for _ in range(5):
        with connection.cursor() as cursor:
            earlier = f"datetime({{}}, '-{_DAYS} days')".format
            cursor.execute(
                f"UPDATE executions_execution SET created_at = {earlier('created_at')}, "
                f"completed_at = {earlier('completed_at')}"
            )
            store_runs([workflow], runs, _DAYS - 1)
            store_steps()
            seconds = timeit.timeit(retention.prune, number=1)
            (pages,) = cursor.execute("PRAGMA page_count").fetchone()
        print(f"pruned in {seconds:5.1f} s; the file has {pages:,} pages")


def main(many_runs: int, home: Path) -> None:
    from nodepilot.server.preparing import migrate
    from workflows.verbs.editing import Draft, create

    migrate()
    workflow = create(None, Draft("Job", {"nodes": []}))
    print_levelling(workflow, FEW_RUNS)
    few = measure(home / "few")
    store_runs([workflow], many_runs - FEW_RUNS, _DAYS)
    store_steps()
    print(f"With {FEW_RUNS * STEPS_PER_RUN:,} and with {many_runs * STEPS_PER_RUN:,} steps")
    for name, many in measure(home / "many").items():
        print(f"{name:35} {few[name]:7.1f} {many:7.1f}   ratio {many / few[name]:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=100_000, help=f"with {STEPS_PER_RUN} steps each")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ.update(
            NODEPILOT_HOME=folder, NODEPILOT_DATABASE_URL="", DJANGO_SETTINGS_MODULE="nodepilot.settings"
        )
        django.setup()
        main(options.runs, Path(folder))
