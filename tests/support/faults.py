"""Runs that call a counting server, while workers are killed and frozen and PostgreSQL restarts."""

import random
import signal
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import psutil
import psycopg
import requests

from tests.support.definitions import chain, node
from tests.support.engine import wait_until

WRITES = ("once", "plain", "child")
_LIVE = "SELECT id FROM executions_execution WHERE completed_at IS NULL"


@dataclass
class Outcome:
    accepted: list = field(default_factory=list)
    seconds_to_recover: list = field(default_factory=list)
    """Each fault's name, and how long it took until all the runs that were live at it had ended."""
    breaches: list = field(default_factory=list)
    interrupted: int = 0


class Storm:
    """Two supervised workers and a web server. A killed worker is started again, as systemd would."""

    FAULTS = ("kill_driver", "kill_sentinel", "kill_worker", "freeze_worker", "restart_database", "roll")

    def __init__(self, installation, postgres, server, seed):
        self._installation, self._postgres, self._server = installation, postgres, server
        self._random = random.Random(seed)
        self._outcome = Outcome()
        self._after_recovery = []

    def blow(self, runs, rounds):
        """Every kind of fault happens `rounds` times, each amid an equal share of the runs."""
        installation = self._installation
        installation.configure(HTTP_ALLOW="127.0.0.1")
        installation.serve("web")
        self._workers = [installation.start("worker") for _ in range(2)]
        self._server.on("*", lambda request: time.sleep(0.1) or {"ok": True})
        installation.publish(chain(self._call("child", "POST", "{{manual.token}}")), "Child")
        workflow = installation.publish(self._definition())
        faults = self._random.sample(self.FAULTS * rounds, len(self.FAULTS) * rounds)
        for number, fault in enumerate(faults):
            wait_until(lambda: len(self._drivers()) == 2, 120, "both workers to have a driver", 0.2)
            for _ in range(number, runs, len(faults)):
                self._start(workflow)
            victim = wait_until(self._busiest, what="a driver with a run")
            getattr(self, fault)(victim)
            began = time.monotonic()
            wait_until(lambda: not self._sql(_LIVE), 180, f"the runs to end after {fault}", 0.1)
            self._outcome.seconds_to_recover.append((fault, time.monotonic() - began))
            while self._after_recovery:
                self._after_recovery.pop()()
        wait_until(lambda: len(self._drivers()) == 2, 120, "both workers to have a driver", 0.2)
        self._judge()
        return self._outcome

    def kill_driver(self, driver):
        driver.kill()

    def kill_sentinel(self, driver):
        driver.parent().kill()

    def kill_worker(self, driver):
        self._replace(driver, lambda worker: worker.kill_all())

    def roll(self, driver):
        self._replace(driver, lambda worker: worker.stop())

    def freeze_worker(self, driver):
        worker = self._worker_of(driver)
        worker.signal_all(signal.SIGSTOP)
        self._after_recovery.append(lambda: worker.signal_all(signal.SIGCONT))

    def restart_database(self, driver):
        with self._postgres.down():
            answer = requests.get(f"{self._installation.url}/healthz/ready", timeout=60, proxies={"http": ""})
        if answer.status_code != 503:
            self._outcome.breaches.append(f"Without its database, the server answered {answer.status_code}.")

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

    def _start(self, workflow):
        self._outcome.accepted.append(self._installation.execute(workflow, pause=self._random.random()))

    def _sql(self, query):
        def answer():
            with suppress(psycopg.OperationalError):
                return [self._installation.sql(query)]

        return wait_until(answer, what="the database")[0]

    def _drivers(self):
        query = "SELECT pid FROM executions_driverlease WHERE is_resident AND expires_at > now()"
        return [pid for (pid,) in self._sql(query) if psutil.pid_exists(pid)]

    def _busiest(self):
        rows = self._sql(
            "SELECT pid FROM executions_driverlease lease JOIN executions_execution ON owner_id = lease.id "
            "GROUP BY pid ORDER BY count(*) DESC LIMIT 1"
        )
        if not rows and not self._sql(_LIVE):
            rows = [(pid,) for pid in self._drivers()]
        return psutil.Process(rows[0][0]) if rows else None

    def _worker_of(self, driver):
        return next(worker for worker in self._workers if driver in worker.tree())

    def _replace(self, driver, end):
        worker = self._worker_of(driver)
        end(worker)
        self._workers[self._workers.index(worker)] = self._installation.start("worker")

    def _judge(self):
        outcome = self._outcome
        calls = Counter(tuple(request.path.split("/")[1:]) for request in self._server.requests)
        rows = self._sql(
            "SELECT execution_id::text, node_id, status, error FROM executions_step "
            "WHERE execution_id IN (SELECT id FROM executions_execution WHERE parent_id IS NULL)"
        )
        steps = {(name, run): (status, error) for run, name, status, error in rows}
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
