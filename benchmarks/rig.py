"""NodePilot as shipped, on an empty PostgreSQL database, and a client that starts runs as the API does."""

# The tests' helpers have no annotations.
# mypy: allow-untyped-calls

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any
from uuid import UUID

import django
import psutil

from workflows.definition.values import Json

if TYPE_CHECKING:
    from workflows.models import Workflow

_END_OF_RUNS = "SELECT id, completed_at FROM executions_execution WHERE id = ANY(%s::uuid[])"


class Rig:
    """The environment names the home folder and the database."""

    def __init__(self) -> None:
        os.environ.update(DJANGO_SETTINGS_MODULE="nodepilot.settings", NODEPILOT_HTTP_ALLOW="127.0.0.1")
        django.setup()
        from nodepilot.core.models import User
        from nodepilot.server.preparing import migrate

        migrate()
        self.user = User.objects.create_superuser("benchmark")
        self.url = ""
        self._spent_measuring = 0.0

    @contextmanager
    def serving(self) -> Iterator[None]:
        """`nodepilot serve`, until it has a driver."""
        command = [sys.executable, "-m", "nodepilot", "serve", "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                found = (re.search(r"running at (http://\S+)/", line) for line in server.stdout)
                self.url = next(filter(None, found))[1]
                self._server = psutil.Process(server.pid)
                while not self.ask("SELECT count(*) FROM executions_driverlease"):
                    time.sleep(0.1)
                yield
            finally:
                server.terminate()

    def publish(self, definition: Json) -> "Workflow":
        from workflows.verbs.editing import Draft, create
        from workflows.verbs.publishing import publish

        workflow = create(self.user, Draft("Benchmark", definition))
        publish(self.user, workflow)
        return workflow

    def starter(self, workflow: "Workflow") -> Callable[[], UUID]:
        from executions.verbs import start

        return lambda: start(self.user, workflow).pk

    def run_many(self, start: Callable[[], UUID], count: int, at_once: int, pause: float = 0.002) -> None:
        """Returns when they have ended."""
        live: list[UUID] = []
        while (live := self._still_live(live)) or count:
            due = min(count, at_once - len(live))
            live += [start() for _ in range(due)]
            count -= due
            time.sleep(0 if due else pause)

    def _still_live(self, run_ids: list[UUID]) -> list[UUID]:
        from nodepilot.core.quick_sql import select

        if not run_ids:
            return []
        return [run_id for run_id, completed_at in select(_END_OF_RUNS, run_ids) if not completed_at]

    def ask(self, sql: str) -> Any:
        from django.db import connection

        with connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchone()[0] if cursor.description else None

    def require_all_succeeded(self) -> None:
        assert not self.ask("SELECT count(*) FROM executions_execution WHERE outcome <> 'ok'")

    @property
    def processes(self) -> list[psutil.Process]:
        return [self._server, *self._server.children(recursive=True)]

    @property
    def driver(self) -> psutil.Process:
        return psutil.Process(self.ask("SELECT pid FROM executions_driverlease WHERE is_resident"))

    def total(self, measure: Callable[[psutil.Process], float]) -> float:
        figures = []
        for process in self.processes:
            with suppress(psutil.Error):
                figures.append(measure(process))
        return sum(figures)

    def cpu_seconds(self) -> dict[str, float]:
        """So far. Nearly all of the cluster's is that of its drivers."""
        began, used = time.process_time(), dict.fromkeys(("web server", "cluster"), 0.0)
        for process in self.processes:
            with suppress(psutil.Error):
                listens = any(each.status == psutil.CONN_LISTEN for each in process.net_connections())
                used["web server" if listens else "cluster"] += sum(process.cpu_times()[:4])
        self._spent_measuring += time.process_time() - began
        return {"client": time.process_time() - self._spent_measuring} | used
