"""NodePilot as shipped: a real `nodepilot serve` with default settings, and the API's own start function."""

# The tests' helpers have no annotations.
# mypy: allow-untyped-calls

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection
from typing import Any
from uuid import UUID

from benchmarks.rig import Rig
from benchmarks.workload import BODY, STEPS, take_rounds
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
    last_used = 0.0

    def start() -> UUID:
        nonlocal last_used
        if time.monotonic() - last_used > 1:
            # The server may have closed it while the other contender had its turn.
            connection.close()
        last_used = time.monotonic()
        connection.request("POST", f"/api/workflows/{workflow.pk}/execute", headers=headers)
        answer = connection.getresponse()
        assert answer.status == 202
        return UUID(json.load(answer)["id"])

    return start


def posts(url: str) -> Json:
    config = {"url": url, "method": "POST", "body": BODY}
    return definitions.chain(*(definitions.node(f"s{n}", "restApi", config) for n in range(STEPS)))


def _run_many(rig: Rig, start: Callable[[], UUID], is_slow: bool, count: int, at_once: int) -> None:
    # Asking whether runs have ended takes CPU time from them, so slow ones are asked less often.
    rig.run_many(start, count, at_once, pause=0.01 if is_slow and at_once > 1 else 0.002)


def main(url: str = "") -> None:
    """With a URL, each step posts to it."""
    rig = Rig()
    workflow = rig.publish(posts(url) if url else chain())
    with rig.serving():
        starts = {"over HTTP": over_http(rig, workflow), "in process": rig.starter(workflow)}
        total = take_rounds(
            {way: partial(_run_many, rig, start, bool(url)) for way, start in starts.items()}, rig.cpu_seconds
        )
    rig.require_all_succeeded()
    kind = "restApi" if url else "log"
    recorded = rig.ask(f"SELECT count(*) FROM executions_step WHERE status = 'Succeeded' AND type = '{kind}'")
    assert recorded == total * STEPS


if __name__ == "__main__":
    main(*sys.argv[1:])
