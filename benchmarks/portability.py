"""Compares the CPU time and peak memory of moving 50 workflows and ten times as many.

Run it from the checkout: `.venv/bin/python -m benchmarks.portability`. It exits with 1 if a ratio is over 12.
"""

import argparse
import gc
import io
import json
import os
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import django

from workflows.definition.values import Json

MOST_RATIO = 12
STEPS = 20
SCRIPT = "$password = 'not-a-real-one'\n" + "Get-Service | Where-Object Status -eq 'Stopped'\n" * 10

Stages = dict[str, float]


def definition(machine: str, credential: str, callee: str) -> Json:
    script = {"activityType": "runScript", "targetMachineId": machine, "credentialId": credential}
    steps = [{"activityType": "manualTrigger"}, *[{**script, "config": {"script": SCRIPT}}] * STEPS]
    steps.append({"activityType": "startWorkflow", "config": {"workflowNameOrId": callee}})
    nodes = [{"id": f"s{number}", "data": data} for number, data in enumerate(steps)]
    edges = [{"id": b["id"], "source": a["id"], "target": b["id"]} for a, b in pairwise(nodes)]
    return {"nodes": nodes, "edges": edges}


def move(count: int, measure: Callable[[Callable[[], Any]], tuple[Any, float]]) -> Stages:
    """Machines grow with the workflows, one for every five. The credential is missing, and gets repaired."""
    from django.db import transaction

    from nodepilot.core.models import User
    from workflows.models import Credential, Machine, Workflow
    from workflows.portability.bundle import Bundle, read_bundle
    from workflows.portability.exporting import export_workflows
    from workflows.portability.importing import import_bundle
    from workflows.portability.repairing import repair
    from workflows.portability.reporting import read_report
    from workflows.resources.credentials.verbs import save_credential
    from workflows.rights import Rights
    from workflows.verbs.editing import Draft, create

    stages: Stages = {}

    def stage(name: str, work: Callable[[], Any]) -> Any:
        gc.collect()
        result, stages[name] = measure(work)
        return result

    def bring_in(*, dry_run: bool) -> Any:
        result = import_bundle(user, Bundle(read_bundle(io.BytesIO(file)), "benchmark"), dry_run=dry_run)
        assert json.loads(json.dumps(result.as_json()))["created"] == count
        return result.report.stored

    with transaction.atomic():
        user, credential = User.objects.create_superuser("benchmark"), Credential(name="Test", username="svc")
        save_credential(None, credential, "a stored password")
        callee, machine = "Elsewhere", None
        for number in range(count):
            if machine is None or number % 5 == 0:
                machine = Machine.objects.create(name=f"m{number}", hostname=f"m{number}.invalid")
            content = definition(str(machine.pk), str(credential.pk), callee)
            callee = str(create(None, Draft(f"Flow {number}", content)).pk)
        file = stage("export", lambda: export_workflows(user).as_bytes())
        Workflow.objects.all().delete()
        Credential.objects.update(name="Production")
        stage("preview", lambda: bring_in(dry_run=True))
        stored = stage("import", lambda: bring_in(dry_run=False))
        stage("report", lambda: json.dumps(read_report(Rights(user), stored).as_json()))
        assert stage("repair", lambda: len(repair(user, stored, {2: str(credential.pk)}).changed)) == count
        transaction.set_rollback(True)
    return stages


def cpu_seconds(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def peak_mib(work: Callable[[], Any]) -> tuple[Any, float]:
    """What Python allocates for the work. The process's size would hide that behind what it has at rest."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workflows", type=int, default=50, help="The smaller number.")
    parser.add_argument("--rounds", type=int, default=3, help="The least CPU time of these counts.")
    options = parser.parse_args()
    sizes, worst = (options.workflows, 10 * options.workflows), 0.0
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        os.environ.pop("NODEPILOT_DATABASE_URL", None)
        os.environ |= {"NODEPILOT_HOME": home, "DJANGO_SETTINGS_MODULE": "nodepilot.settings"}
        django.setup()
        from nodepilot.server.preparing import migrate

        migrate()
        # Otherwise the small size would pay for filling the caches.
        move(2, cpu_seconds)
        print(f"{'':<20}{sizes[0]:>10}{sizes[1]:>10}{'ratio':>8}")
        for unit, measure, rounds in (
            ("CPU seconds", cpu_seconds, options.rounds),
            ("peak MiB", peak_mib, 1),
        ):
            runs = [[move(size, measure) for size in sizes] for _ in range(rounds)]
            for name in runs[0][0]:
                small, large = (min(run[which][name] for run in runs) for which in (0, 1))
                worst = max(worst, large / small)
                print(f"{f'{name}, {unit}':<20}{small:>10.2f}{large:>10.2f}{large / small:>8.1f}", flush=True)
    sys.exit(worst > MOST_RATIO)


if __name__ == "__main__":
    main()
