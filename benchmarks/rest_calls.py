"""Times many runs at once with three HTTPS calls each, against the same runs with three log steps.

Run it from the checkout: `.venv/bin/python -m benchmarks.rest_calls`.
"""

# The tests' helpers have no annotations.
# mypy: allow-untyped-calls

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import django
import psutil

from tests.support.definitions import chain, node
from tests.support.http import HttpServer
from tests.support.wsman.certificates import Certificates
from workflows.definition.values import Json


def measure(definition: Json, runs: int, worker: psutil.Process) -> tuple[float, float]:
    """The seconds until all have ended, and the CPU seconds of the worker's processes."""
    from django.db import transaction

    from executions.models import Execution
    from executions.verbs import start
    from tests.support.engine import publish

    def cpu_seconds() -> float:
        return sum(sum(each.cpu_times()[:2]) for each in worker.children(recursive=True))

    def run_many(count: int) -> None:
        with transaction.atomic():
            for _ in range(count):
                start(None, workflow)
        while Execution.objects.live().exists():
            time.sleep(0.02)

    workflow = publish(definition)
    run_many(1)
    began, cpu_before = time.perf_counter(), cpu_seconds()
    run_many(runs)
    figures = time.perf_counter() - began, cpu_seconds() - cpu_before
    assert Execution.objects.filter(workflow=workflow, status="Succeeded").count() == runs + 1
    return figures


def compare(runs: int, folder: Path) -> None:
    certificates = Certificates(["127.0.0.1"], folder)
    (folder / "ca.pem").write_text(certificates.ca_pem)
    for name in [name for name in os.environ if name.startswith("NODEPILOT_")]:
        del os.environ[name]
    os.environ.update(NODEPILOT_HOME=str(folder), NODEPILOT_CA_FILE=str(folder / "ca.pem"))
    os.environ.update(NODEPILOT_HTTP_ALLOW="127.0.0.1", DJANGO_SETTINGS_MODULE="nodepilot.settings")
    django.setup()
    from nodepilot.server.preparing import migrate

    migrate()
    command = [sys.executable, "-m", "nodepilot", "worker"]
    with (
        HttpServer(certificates.context) as server,
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as worker,
    ):
        url = server.on("/", {"id": 1})
        calls = [node(name, "restApi", {"url": url}) for name in "abc"]
        try:
            logs = measure(chain(*map(node, "abc")), runs, psutil.Process(worker.pid))
            https = measure(chain(*calls), runs, psutil.Process(worker.pid))
        finally:
            worker.terminate()
    for title, (seconds, cpu) in (("log", logs), ("HTTPS", https)):
        print(f"{runs} runs of three {title} steps: {seconds:.1f} s, {cpu:.1f} CPU s in the worker")
    connections = len({request.client_port for request in server.requests})
    print(
        f"HTTPS / log = {https[0] / logs[0]:.2f}; {len(server.requests)} calls on {connections} connections"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    with tempfile.TemporaryDirectory() as folder:
        compare(parser.parse_args().runs, Path(folder))


if __name__ == "__main__":
    main()
