"""Compares starting `pwsh` for a script with running it as a step on a warm host, on the real engine.

Run it from the checkout: `.venv/bin/python -m benchmarks.scripts`.
"""

import argparse
import logging
import os
import statistics
import subprocess
import tempfile
import time
from itertools import pairwise
from typing import TYPE_CHECKING

import django

from executions.connectors.powershell.locate import executable_for
from executions.connectors.powershell.pool import close_pool
from workflows.definition.values import Json

if TYPE_CHECKING:
    from executions.models import Step
    from workflows.models import Workflow

CHAIN_STEPS = 30
SINGLE_STEPS = 10
COLD_STARTS = 3
PAUSE_SECONDS = 0.1


def script(value: str, number: int) -> str:
    # The number makes each script a new one to compile.
    return f'$name = {value}; Write-Output "$name {number}"'


def chain(steps: int) -> Json:
    parameters = [{"name": "name", "default": "world"}]
    nodes: list[Json] = [
        {"id": "start", "data": {"activityType": "manualTrigger", "config": {"parameters": parameters}}}
    ]
    for number in range(steps):
        config = {"engine": "pwsh", "script": script("{{manual.name}}", number)}
        nodes.append({"id": f"s{number}", "data": {"activityType": "runScript", "config": config}})
    edges = [{"id": b["id"], "source": a["id"], "target": b["id"]} for a, b in pairwise(nodes)]
    return {"nodes": nodes, "edges": edges}


def publish(steps: int) -> "Workflow":
    from workflows.verbs.editing import Draft, create
    from workflows.verbs.publishing import enable

    workflow = create(None, Draft(f"{steps} scripts", chain(steps)))
    enable(None, workflow)
    workflow.refresh_from_db()
    return workflow


def seconds_per_step(workflow: "Workflow") -> float:
    """From the first script step's start to the last one's end, so the engine's work between them counts."""
    from executions.models import Execution
    from executions.verbs import start

    execution = start(None, workflow)
    while Execution.objects.live().exists():
        time.sleep(0.05)
    steps: list[Step] = list(execution.steps.filter(type="runScript").order_by("position"))
    assert [step.output for step in steps] == [f"world {number}" for number in range(len(steps))]
    began, ended = steps[0].started_at, steps[-1].completed_at
    assert began
    assert ended
    return (ended - began).total_seconds() / len(steps)


def seconds_cold() -> float:
    command = [executable_for("pwsh"), "-NoProfile", "-NonInteractive", "-Command", script("'world'", 0)]
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    began = time.perf_counter()
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=os.environ | quiet, check=True)
    return time.perf_counter() - began


def measure(rounds: int) -> dict[str, list[float]]:
    from executions.cluster.inline import driving
    from nodepilot.server.preparing import migrate

    migrate()
    many, one = publish(CHAIN_STEPS), publish(1)
    cold, back_to_back, paused = [], [], []
    with driving():
        seconds_per_step(many)
        # In turns, so that a busy moment on the machine falls on all three.
        for _ in range(rounds):
            back_to_back.append(seconds_per_step(many))
            for _ in range(SINGLE_STEPS):
                time.sleep(PAUSE_SECONDS)
                paused.append(seconds_per_step(one))
            cold += [seconds_cold() for _ in range(COLD_STARTS)]
    close_pool()
    return {
        "Starting pwsh": cold,
        "Warm step, back to back": back_to_back,
        "Warm step, after a pause": paused,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as home:
        os.environ.pop("NODEPILOT_DATABASE_URL", None)
        os.environ.update(NODEPILOT_HOME=home, DJANGO_SETTINGS_MODULE="nodepilot.settings")
        django.setup()
        logging.disable(logging.INFO)
        medians = {name: statistics.median(times) for name, times in measure(rounds).items()}
    cold = medians.pop("Starting pwsh")
    print(f"{'Starting pwsh':<26}{cold * 1000:7.1f} ms")
    for name, warm in medians.items():
        print(f"{name:<26}{warm * 1000:7.1f} ms   {cold / warm:.1f} times faster")


if __name__ == "__main__":
    main()
