"""Times how late runs start when 100 of 1,000 schedules are due in the same second, and what idling costs.

It uses a real `nodepilot worker` with default settings. A run has started once a driver has admitted it.
Run it from the checkout: `.venv/bin/python -m benchmarks.schedules [--postgres]`.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import django
import psutil

from tests.support.postgres import PostgresServer

PERIOD_SECONDS = 10
IDLE_SECONDS = 20


def publish_schedules(count: int, expression: Callable[[int], str]) -> None:
    from workflows.verbs.editing import Draft, create
    from workflows.verbs.publishing import enable

    for number in range(count):
        config = {"cronExpression": expression(number), "overlap": "allow"}
        nodes = [
            {"id": "start", "data": {"activityType": "scheduleTrigger", "config": config}},
            {"id": "log", "data": {"activityType": "log", "config": {"message": "{{manual.firedAt}}"}}},
        ]
        definition = {"nodes": nodes, "edges": [{"id": "e", "source": "start", "target": "log"}]}
        enable(None, create(None, Draft(f"Schedule {number}", definition)))


def wait_for(condition: Callable[[], object]) -> None:
    give_up_at = time.monotonic() + 300
    while not condition():
        if time.monotonic() > give_up_at:
            sys.exit("The worker made no progress.")
        time.sleep(0.5)


def share_of_a_core(worker: psutil.Process) -> float:
    def used() -> float:
        return sum(sum(each.cpu_times()[:2]) for each in (worker, *worker.children(recursive=True)))

    before = used()
    time.sleep(IDLE_SECONDS)
    return (used() - before) / IDLE_SECONDS


def measure(worker: psutil.Process, schedules: int, due: int, rounds: int) -> None:
    from executions.models import Execution
    from triggers.models.sources import Health, TriggerSource

    def all_are_watched() -> bool:
        return not TriggerSource.objects.exclude(health=Health.HEALTHY).exists()

    publish_schedules(schedules - due, lambda number: f"{number % 60} {number % 24} 29 2 *")
    wait_for(all_are_watched)
    print(f"Idle with {schedules - due:,} schedules: {share_of_a_core(worker):.1%} of a core")

    publish_schedules(due, lambda _: f"0/{PERIOD_SECONDS} * * * * ?")
    wait_for(all_are_watched)
    first = math.ceil(time.time() / PERIOD_SECONDS) * PERIOD_SECONDS
    end = first + rounds * PERIOD_SECONDS
    time.sleep(end - time.time() - 1)

    delays = []
    for inputs, admitted_at in Execution.objects.values_list("inputs_json", "admitted_at"):
        fired_at = datetime.fromisoformat(json.loads(inputs)["firedAt"]).timestamp()
        if first <= fired_at < end:
            delays.append(admitted_at.timestamp() - fired_at if admitted_at else math.inf)
    assert len(delays) == due * rounds, f"{len(delays)} runs instead of {due * rounds}"
    delays.sort()
    print(f"{len(delays):,} runs, {due} at a time, of {schedules:,} schedules. Start after the due second:")
    for share in (0.5, 0.99, 1):
        print(f"  {share:4.0%} within {delays[math.ceil(share * len(delays)) - 1] * 1000:5.0f} ms")
    print(f"  Within 1 s: {sum(delay <= 1 for delay in delays) / len(delays):.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=1000)
    parser.add_argument("--due", type=int, default=100, help="How many are due in the same second.")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--postgres", action="store_true", help="Instead of SQLite. Both sync to disk.")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("NODEPILOT_")]:
        del os.environ[name]
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ.update(NODEPILOT_HOME=str(home), DJANGO_SETTINGS_MODULE="nodepilot.settings")
        if options.postgres:
            os.environ["NODEPILOT_DATABASE_URL"] = stack.enter_context(PostgresServer(fsync=True)).url()
        django.setup()
        from nodepilot.server.preparing import migrate

        migrate()
        log = stack.enter_context((home / "log").open("w"))
        command = [sys.executable, "-m", "nodepilot", "worker"]
        worker = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        stack.callback(worker.terminate)
        measure(psutil.Process(worker.pid), options.schedules, options.due, options.rounds)


if __name__ == "__main__":
    main()
