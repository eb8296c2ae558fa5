"""What evaluating alerts costs with few stored runs and with many: python -m benchmarks.alerts [RUNS]."""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import timedelta

import django

RULES = 100
FEW_RUNS = 1000
_REPEATS = 15


def main(many_runs: int) -> None:
    from django.utils import timezone

    from executions.alerts.evaluation import evaluate
    from executions.alerts.verbs import save_rule
    from executions.models import Execution
    from executions.models.alerts import AlertRule, AlertScan
    from nodepilot.server.preparing import migrate
    from workflows.verbs.editing import Draft, create

    migrate()
    workflow = create(None, Draft("Job", {"nodes": []}))
    for condition in AlertRule.Condition.values * (RULES // len(AlertRule.Condition)):
        save_rule(None, AlertRule(name=condition, workflow=workflow, condition=condition, seconds=86_400))

    def store_runs(count: int, age: timedelta) -> None:
        at = timezone.now() - age
        fields = {"status": "Succeeded", "outcome": "ok", "created_at": at, "completed_at": at}
        for done in range(0, count, 10_000):
            Execution.objects.bulk_create(
                Execution(workflow=workflow, version=workflow.latest, **fields)
                for _ in range(min(10_000, count - done))
            )

    def median_ms(prepare: Callable[[], object]) -> float:
        times = []
        for _ in range(_REPEATS):
            prepare()
            began = time.perf_counter()
            evaluate()
            times.append(time.perf_counter() - began)
        return 1000 * statistics.median(times)

    cases: dict[str, Callable[[], object]] = {
        "idle": lambda: None,
        "a run has ended": lambda: store_runs(1, timedelta()),
        "check of all rules": lambda: AlertScan.objects.update(checked_at=None),
    }
    results = []
    for count in (FEW_RUNS, many_runs - FEW_RUNS):
        store_runs(count, timedelta(days=1))
        results.append({name: median_ms(prepare) for name, prepare in cases.items()})
    print(f"{RULES} rules on SQLite, with {FEW_RUNS:,} and with {many_runs:,} stored runs")
    for name in cases:
        few, many = (each[name] for each in results)
        print(f"{name:20} {few:7.1f} ms {many:7.1f} ms   ratio {many / few:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ.update(
            NODEPILOT_HOME=home, NODEPILOT_DATABASE_URL="", DJANGO_SETTINGS_MODULE="nodepilot.settings"
        )
        django.setup()
        main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
