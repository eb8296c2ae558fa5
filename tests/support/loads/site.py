"""An installation under a load, and the two workflows that the load must not hurt."""

import threading
import time
import uuid
from contextlib import contextmanager, suppress

import psutil

from tests.support.definitions import chain, node
from tests.support.engine import wait_until
from tests.support.http import HttpServer
from tests.support.installation import Installation

_SHORT_FORM_SETTINGS = {"CIRCULAR_RUNS_PER_START": 20}
"""Smaller limits, so that a small load reaches them. The full forms have the defaults."""


class Site:
    def __init__(self, folder, *, full):
        self.is_full = full
        self.server = HttpServer()
        self.installation = Installation(
            folder, HTTP_ALLOW="127.0.0.1", **({} if full else _SHORT_FORM_SETTINGS)
        )
        self.small_run_seconds = []

    def open(self):
        self.process = self.installation.serve()
        self._small = self.publish(chain(node("hello")))
        self.installation.driver_pid()

    def close(self):
        self.installation.close()
        self.server.close()

    def size(self, short, full):
        return full if self.is_full else short

    def publish(self, definition):
        return self.installation.publish(definition, uuid.uuid4().hex)

    @contextmanager
    def bystander(self):
        """Another workflow has a POST in flight while the block lasts. It must succeed, on the same lease."""
        arrived, may_answer, path = threading.Event(), threading.Event(), f"/{uuid.uuid4()}"
        url = self.server.on(path, lambda request: arrived.set() or may_answer.wait())
        call = node("post", "restApi", {"url": url, "method": "POST", "timeoutSeconds": 900})
        run = self.installation.execute(self.publish(chain(call)))
        try:
            wait_until(arrived.is_set, what="the bystander's call")
            leases, small_runs = self._leases(), len(self.small_run_seconds)
            yield
            assert len(self.small_run_seconds) > small_runs, "No small run went through during the load."
        finally:
            may_answer.set()
        ended = self.installation.finish(run)
        assert ended["status"] == "Succeeded", ended
        assert [each.path for each in self.server.requests].count(path) == 1
        assert leases <= self._leases(), "A driver lost its lease."

    def small_run(self, workflow=None):
        """An unrelated run must succeed now. Call this while the load goes on."""
        began = time.monotonic()
        ended = self.installation.finish(self.installation.execute(workflow or self._small))
        self.small_run_seconds.append(time.monotonic() - began)
        assert ended["status"] == "Succeeded", ended

    def megabytes(self):
        """The memory (PSS) of all of NodePilot's processes."""
        total = 0
        for process in self.process.tree():
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        return total / 1_000_000

    def _leases(self):
        return set(self.installation.sql("SELECT id FROM executions_driverlease WHERE is_resident"))
