"""NodePilot as shipped: a real `nodepilot serve` with default settings, and the API's own start function."""

# The tests' helpers have no annotations.
# mypy: allow-untyped-calls

import json
import sys
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection
from typing import Any
from uuid import UUID

from benchmarks.rig import Rig
from benchmarks.workload import STEPS, report
from tests.support import definitions
from workflows.definition.values import Json


def chain(steps: int = STEPS) -> Json:
    return definitions.chain(
        *(definitions.node(f"s{n}", "log", {"message": f"step {n}"}) for n in range(steps))
    )


def over_http(rig: Rig, workflow: Any) -> Callable[[], UUID]:
    from nodepilot.core.api_tokens import create_token

    headers = {"Authorization": f"Bearer {create_token(rig.user, 'Benchmark')[1]}"}
    connection = HTTPConnection(rig.url.removeprefix("http://"))

    def start() -> UUID:
        connection.request("POST", f"/api/workflows/{workflow.pk}/execute", headers=headers)
        answer = connection.getresponse()
        assert answer.status == 202
        return UUID(json.load(answer)["id"])

    return start


def main(runs: int, *, by_http: bool = False) -> None:
    rig = Rig()
    workflow = rig.publish(chain())
    with rig.serving():
        start = over_http(rig, workflow) if by_http else rig.starter(workflow)
        total = report(partial(rig.run_many, start), runs)
    rig.require_all_succeeded()
    recorded = rig.ask("SELECT count(*) FROM executions_step WHERE status = 'Succeeded' AND type = 'log'")
    assert recorded == total * STEPS


if __name__ == "__main__":
    main(int(sys.argv[2]), by_http="http" in sys.argv[3:])
