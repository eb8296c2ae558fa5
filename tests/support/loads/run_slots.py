"""Loads that take run slots, multiply runs, or lose their driver."""

import json
import os
import signal
import threading
import time
import uuid
from contextlib import contextmanager

from tests.support.definitions import chain, node
from tests.support.engine import wait_until
from tests.support.loads import load

_RUN_IDS = "SELECT id FROM executions_execution WHERE"
_BUSY_DRIVERS = (
    "SELECT pid FROM executions_driverlease WHERE id IN (SELECT owner_id FROM executions_execution)"
)


class _SlowCall:
    """A GET that is answered only when the test says so."""

    def __init__(self, site):
        self._server, self._path = site.server, f"/{uuid.uuid4()}"
        self.may_answer = threading.Event()
        url = site.server.on(self._path, lambda request: self.may_answer.wait())
        self.step = node("call", "restApi", {"url": url, "timeoutSeconds": 900})

    @property
    def count(self):
        return sum(each.path == self._path for each in self._server.requests)


@contextmanager
def _slow_call(site):
    call = _SlowCall(site)
    try:
        yield call
    finally:
        call.may_answer.set()


def _loop(id, items, step):
    return node(id, "forEach", {"items": list(range(items)), "maxParallelism": items, "inline": chain(step)})


def _runs(site, condition):
    return [str(uuid.UUID(str(pk))) for (pk,) in site.installation.sql(f"{_RUN_IDS} {condition}")]


@load("sqlite", "postgresql", alone=True)
def nested_loop_of_slow_calls(site):
    width, slots = site.size((4, 10), (40, 1500))
    if not site.is_full:
        site.installation.configure(RUNS_PER_TASK=5, WORKERS=3)
    site.open()
    installation = site.installation
    with site.bystander(), _slow_call(site) as call:
        hog = site.publish(chain(_loop("outer", width, _loop("inner", width, call.step))))
        run = installation.execute(hog)
        wait_until(lambda: call.count >= slots - 1, what="every slot to be taken", pause=0.2)

        def waits():
            pending = _runs(site, "status = 'Pending' LIMIT 1")
            return pending and installation.api("GET", f"/executions/{pending[0]}")["waitsForCapacity"]

        assert wait_until(waits, pause=0.2)[0]["heldByWorkflowId"] == hog
        for _ in range(3):
            site.small_run()
        at_once = call.count
        assert at_once < width * width
    assert installation.finish(run)["status"] == "Succeeded"
    assert call.count == width * width
    return f"{at_once:,} calls were in flight."


@load("sqlite", "postgresql")
def workflows_that_start_each_other(site):
    installation, names = site.installation, [uuid.uuid4().hex, uuid.uuid4().hex]
    workflows = []
    for name, other in zip(names, reversed(names), strict=True):
        config = {"workflowNameOrId": other, "waitForCompletion": False}
        starts = chain(*(node(f"start{n}", "startWorkflow", config) for n in range(3)))
        body = {"name": name, "definitionJson": json.dumps(starts)}
        workflows.append((installation.publish(chain(), name), body))
    for workflow, body in workflows:
        installation.api("POST", f"/workflows/{workflow}/lock")
        installation.api("POST", f"/workflows/{workflow}/publish", body)
    own = f"workflow_id IN (SELECT id FROM workflows_workflow WHERE name IN {tuple(names)})"

    with site.bystander():
        began = time.monotonic()
        installation.execute(workflows[0][0])
        site.small_run()
        wait_until(lambda: site.small_run() or not _runs(site, f"completed_at IS NULL AND {own}"), 300)
        seconds = time.monotonic() - began

    total = len(_runs(site, own))
    # The first four levels, of 1, 3, 9 and 27 runs, are not yet a circle.
    assert 40 < total <= 40 + site.size(20, 1000)
    assert _runs(site, f"error_message LIKE '%start each other in a circle%' AND {own}")
    return f"It was over after {total:,} runs and {seconds:.0f} s."


@load("sqlite", "postgresql")
def driver_killed_twice(site):
    installation, count = site.installation, site.size(4, 40)
    with _slow_call(site) as call:
        workflow = site.publish(chain(call.step))
        runs = [installation.execute(workflow) for _ in range(count)]
        for times in (1, 2):
            wait_until(lambda times=times: call.count == times * count, what="every call")
            # Their earlier steps count as progress, which would wipe out the first loss.
            wait_until(lambda: len(_steps_at_the_call(site, workflow)) == count)
            for (pid,) in installation.sql(_BUSY_DRIVERS):
                os.kill(pid, signal.SIGKILL)
        killed_at = time.monotonic()
        wait_until(lambda: call.count == 3 * count, what="all the calls at once")
        seconds = time.monotonic() - killed_at
        assert len(_runs(site, "losses = 2 AND owner_id IS NOT NULL")) == count
        installation.driver_pid()
        with site.bystander():
            site.small_run()
    assert {installation.finish(run)["status"] for run in runs} == {"Succeeded"}
    return f"All {count} runs were under way again after {seconds:.1f} s. {_hide_a_killer(site, count)}"


def _steps_at_the_call(site, workflow):
    return site.installation.sql(
        "SELECT 1 FROM executions_step JOIN executions_execution run ON run.id = execution_id "
        f"WHERE node_id = 'call' AND run.status = 'Running' AND workflow_id = '{uuid.UUID(workflow).hex}' "
        "AND executions_step.status = 'Running'"
    )


def _hide_a_killer(site, count):
    """It must be found while the innocent runs are still in their calls. Each of them then makes a POST."""
    if not site.is_full:
        return ""
    installation, path = site.installation, f"/{uuid.uuid4()}"
    post = node("post", "restApi", {"url": site.server.on(path, "Done"), "method": "POST"})
    with _slow_call(site) as call:
        workflow = site.publish(chain(call.step, post))
        runs = [installation.execute(workflow) for _ in range(count)]
        wait_until(lambda: call.count == count, what="every call")
        began = time.monotonic()
        killer = installation.execute(site.publish(chain(node("boom", "crash"))))
        wait_until(lambda: _runs(site, "losses = 3 AND completed_at IS NULL"), what="the first halving")
        with site.bystander():
            site.small_run()
            assert "worker died" in installation.finish(killer, 180)["errorMessage"]
            seconds = time.monotonic() - began
    assert {installation.finish(run)["status"] for run in runs} == {"Succeeded"}
    assert [each.path for each in site.server.requests].count(path) == count
    return f"A run that kills drivers was found among them in {seconds:.0f} s."
