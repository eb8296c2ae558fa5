"""Runs that call a counting server, while workers are killed and frozen and PostgreSQL restarts."""

import json
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import psutil
import psycopg

from tests.support.definitions import chain, node
from tests.support.engine import wait_until
from tests.support.installation import Refused

WRITES = ("once", "plain", "child")
_LIVE = "SELECT id FROM executions_execution WHERE completed_at IS NULL"
_STEPS = (
    "SELECT execution_id::text, node_id, step.status, error FROM executions_step step "
    "JOIN executions_execution run ON run.id = execution_id WHERE parent_id IS NULL"
)
_EVERY_SECOND = {"cronExpression": "* * * * * ?", "overlap": "allow"}
_REST = 0.2
"""Between two looks at the database, so that watching costs the workers little."""


@dataclass
class Recovery:
    """The seconds count from the fault, or from the return of the database."""

    fault: str
    runs_hit: int
    """The live runs that the victim was driving."""
    seconds_to_resume: float
    """Until each of those had ended, or had been claimed again."""
    seconds_to_end: float
    """Until no run was live."""


@dataclass
class Outcome:
    accepted: list = field(default_factory=list)
    recoveries: list = field(default_factory=list)
    breaches: list = field(default_factory=list)
    interrupted: int = 0


class Storm:
    """Two supervised workers and two web servers. A killed worker is started again, as systemd would."""

    FAULTS = (
        "kill_driver",
        "kill_sentinel",
        "kill_cluster",
        "kill_worker",
        "kill_all_workers",
        "freeze_driver",
        "freeze_sentinel",
        "freeze_cluster",
        "freeze_worker",
        "restart_database",
        "crash_database",
        "roll",
    )

    def __init__(self, installation, postgres, server, seed):
        self._installation, self._postgres, self._server = installation, postgres, server
        self._random = random.Random(seed)
        self._outcome = Outcome()
        self._after_recovery = []
        self._calls_when_finished = {}

    def blow(self, runs, rounds, faults=FAULTS):
        """Every kind of fault happens `rounds` times, each amid an equal share of the runs."""
        installation = self._installation
        installation.configure(HTTP_ALLOW="127.0.0.1")
        self._workers = []
        self._urls = []
        for _ in range(2):
            installation.serve("web")
            self._urls.append(installation.url)
            self._workers.append(installation.start("worker"))
        self._server.on("*", lambda request: time.sleep(0.1) or {"ok": True})
        installation.publish(chain(self._call("child", "POST", "{{manual.token}}")), "Child")
        self._workflow = installation.publish(self._definition())
        installation.publish(chain(node("start", "scheduleTrigger", _EVERY_SECOND)), "Clock")
        faults = self._random.sample(faults * rounds, len(faults) * rounds)
        for number, fault in enumerate(faults):
            self._await_both_workers()
            self._await_firing()
            for _ in range(number, runs, len(faults)):
                self._outcome.accepted.append(self._start())
            self._strike(fault)
        self._await_both_workers()
        self._judge()
        return self._outcome

    # The faults. Each is given the driver that has the most runs.

    def kill_driver(self, driver):
        driver.kill()

    def kill_sentinel(self, driver):
        self._own_parent(driver).kill()

    def kill_cluster(self, driver):
        _signal(self._cluster_of(driver), signal.SIGSTOP, signal.SIGKILL)

    def kill_worker(self, driver):
        self._replace([self._worker_of(driver)], lambda worker: worker.kill_all())

    def kill_all_workers(self, driver):
        self._replace(list(self._workers), lambda worker: worker.kill_all())

    def freeze_driver(self, driver):
        self._freeze([driver])

    def freeze_sentinel(self, driver):
        self._freeze([self._own_parent(driver)])

    def freeze_cluster(self, driver):
        self._freeze(self._cluster_of(driver))

    def freeze_worker(self, driver):
        self._freeze(self._worker_of(driver).tree())

    def restart_database(self, driver, crash=False):
        with self._postgres.down(crash):
            try:
                self._outcome.accepted.append(self._start())
                status = 202
            except Refused as refusal:
                status = refusal.status
        self._began = time.monotonic()
        if status != 503:
            self._outcome.breaches.append(f"Without its database, the API answered {status}.")

    def crash_database(self, driver):
        self.restart_database(driver, crash=True)

    def roll(self, driver):
        """A rolling restart: each worker in turn, once the other is ready."""
        busy = self._worker_of(driver)
        (other,) = (worker for worker in self._workers if worker is not busy)
        self._after_recovery.append(partial(self._finish_roll, other, max(self._firings())))
        self._replace([busy], lambda worker: worker.stop())

    def _finish_roll(self, other, first):
        self._await_both_workers()
        self._replace([other], lambda worker: worker.stop())
        self._await_both_workers()
        if lost := set(range(first, self._await_firing())) - set(self._firings()):
            self._outcome.breaches.append(f"A rolling restart lost {len(lost)} firing(s).")

    def _freeze(self, processes):
        _signal(processes, signal.SIGSTOP)
        self._after_recovery.append(partial(_signal, processes, signal.SIGCONT))

    def _replace(self, workers, end):
        for worker in workers:
            end(worker)
        for worker in workers:
            self._workers[self._workers.index(worker)] = self._installation.start("worker")

    def _worker_of(self, driver):
        return next(worker for worker in self._workers if driver in worker.tree())

    def _cluster_of(self, driver):
        """Its main process and all below that, but not its supervisor."""
        main = self._own_parent(self._own_parent(driver))
        return [main, *main.children(recursive=True)]

    def _own_parent(self, process):
        # An orphan's parent is init, whose children are the whole machine.
        return self._own(process.parent())

    def _own(self, process):
        assert any(process in worker.tree() for worker in self._workers), f"{process} is not of a worker."
        return process

    # The work.

    def _definition(self):
        token = "{{run.id}}"
        return chain(
            self._call("read", "GET", token),
            self._call(
                "once", "POST", token, once={"key": token}, retry={"maxAttempts": 3, "onUnknown": True}
            ),
            node("pause", "delay", {"seconds": "{{manual.pause}}"}),
            self._call("plain", "POST", token),
            node("child", "startWorkflow", {"workflowNameOrId": "Child", "parameters": {"token": token}}),
        )

    def _call(self, name, method, token, **more):
        return node(name, "restApi", {"url": self._server.url(f"/{name}/{token}"), "method": method, **more})

    def _start(self):
        self._installation.url = self._random.choice(self._urls)
        return self._installation.execute(self._workflow, pause=self._random.random())

    # Watching.

    def _strike(self, fault):
        victim, hit = wait_until(self._busiest, what="a driver with a run")
        self._note_finished_steps()
        self._began = time.monotonic()
        getattr(self, fault)(self._own(victim))
        claims = "SELECT id, epoch FROM executions_execution WHERE completed_at IS NULL"
        wait_until(lambda: not hit & set(self._sql(claims)), 180, f"runs to resume after {fault}", _REST)
        resumed = time.monotonic() - self._began
        wait_until(lambda: not self._sql(_LIVE), 180, f"the runs to end after {fault}", _REST)
        self._outcome.recoveries.append(Recovery(fault, len(hit), resumed, time.monotonic() - self._began))
        self._note_finished_steps()
        while self._after_recovery:
            self._after_recovery.pop()()

    def _sql(self, query):
        def answer():
            with suppress(psycopg.OperationalError):
                return [self._installation.sql(query)]

        return wait_until(answer, what="the database")[0]

    def _drivers(self):
        query = "SELECT pid FROM executions_driverlease WHERE is_resident AND expires_at > now()"
        return [pid for (pid,) in self._sql(query) if psutil.pid_exists(pid)]

    def _await_both_workers(self):
        watchers = "SELECT 1 FROM triggers_watcherlease WHERE expires_at > now()"
        wait_until(lambda: len(self._drivers()) == len(self._sql(watchers)) == 2, 120, "both workers", _REST)

    def _await_firing(self):
        second = int(time.time())
        wait_until(lambda: max(self._firings(), default=0) >= second, what="a firing", pause=_REST)
        return second

    def _firings(self):
        """The seconds that the schedule has fired for."""
        rows = self._sql(
            "SELECT inputs_json FROM executions_execution WHERE triggered_by = 'scheduleTrigger'"
        )
        return [int(datetime.fromisoformat(json.loads(text)["firedAt"]).timestamp()) for (text,) in rows]

    def _busiest(self):
        """A driver, and the id and epoch of each of its runs."""
        rows = self._sql(
            "SELECT pid, run.id, epoch FROM executions_driverlease lease "
            "JOIN executions_execution run ON owner_id = lease.id"
        )
        pids = [pid for pid, *_ in rows] or ([] if self._sql(_LIVE) else self._drivers())
        for busiest, _ in Counter(pids).most_common(1):
            return psutil.Process(busiest), {(run, epoch) for pid, run, epoch in rows if pid == busiest}
        return None

    def _calls(self):
        return Counter(tuple(request.path.split("/")[1:]) for request in list(self._server.requests))

    def _note_finished_steps(self):
        finished = [(name, run) for run, name, status, _ in self._sql(_STEPS) if status == "Succeeded"]
        calls = self._calls()
        for step in finished:
            self._calls_when_finished.setdefault(step, calls[step])

    def _judge(self):
        outcome, calls = self._outcome, self._calls()
        steps = {(name, run): (status, error) for run, name, status, error in self._sql(_STEPS)}
        for run in outcome.accepted:
            for name in WRITES:
                status, error = steps.get((name, run), ("missing", ""))
                count = calls[name, run]
                is_unknown = status == "Failed" and ("outcome unknown" in error or "may have had" in error)
                outcome.interrupted += is_unknown
                if not ((status, count) == ("Succeeded", 1) or (is_unknown and count <= 1)):
                    outcome.breaches.append(f"Run {run}: {name} is {status} after {count} call(s). {error}")
            if steps.get(("read", run), ("missing",))[0] != "Succeeded":
                outcome.breaches.append(f"Run {run}: a step that only reads did not succeed.")
        for (name, run), count in self._calls_when_finished.items():
            if calls[name, run] != count:
                outcome.breaches.append(f"Run {run}: {name} was called again after it had finished.")
        if len(firings := self._firings()) != len(set(firings)):
            outcome.breaches.append("The schedule fired twice for one second.")


def _signal(processes, *numbers):
    for number in numbers:
        for process in processes:
            with suppress(psutil.Error):
                process.send_signal(number)
