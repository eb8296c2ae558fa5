"""NodePilot as shipped: a real `nodepilot worker` with default settings, and the API's own start function."""

import os
import subprocess
import sys
import time
from itertools import pairwise

import django

from benchmarks.workload import STEPS, report
from workflows.definition.values import Json


def chain() -> Json:
    nodes: list[Json] = [{"id": "start", "data": {"activityType": "manualTrigger"}}]
    for number in range(STEPS):
        nodes.append(
            {"id": f"s{number}", "data": {"activityType": "log", "config": {"message": f"step {number}"}}}
        )
    edges = [{"id": b["id"], "source": a["id"], "target": b["id"]} for a, b in pairwise(nodes)]
    return {"nodes": nodes, "edges": edges}


def main(runs: int) -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "nodepilot.settings"
    django.setup()
    from executions.models import Execution, Step
    from executions.verbs import start
    from nodepilot.core.models import User
    from nodepilot.preparing import migrate
    from workflows.verbs.editing import Draft, create
    from workflows.verbs.publishing import publish

    migrate()
    user = User.objects.create_superuser("benchmark")
    workflow = create(user, Draft("Chain", chain()))
    publish(user, workflow)

    def run_many(count: int, at_once: int) -> None:
        while (live := Execution.objects.live().count()) or count:
            for _ in range(due := min(count, at_once - live)):
                start(user, workflow)
            count -= due
            time.sleep(0 if due else 0.002)

    with subprocess.Popen([sys.executable, "-m", "nodepilot", "worker"], stdout=sys.stderr) as worker:
        try:
            total = report(run_many, runs)
        finally:
            worker.terminate()
    assert Execution.objects.filter(status="Succeeded").count() == total
    assert Step.objects.filter(status="Succeeded", type="log").count() == total * STEPS


if __name__ == "__main__":
    main(int(sys.argv[2]))
