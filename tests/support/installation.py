"""A NodePilot installation made of real processes, with a home folder and a database of its own."""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import psutil
import psycopg
import requests

from tests import settings
from tests.support.engine import wait_until

ROOT = Path(__file__).parents[2]
PASSWORD = "first password"


class Refused(AssertionError):
    def __init__(self, response):
        super().__init__(response.text)
        self.status = response.status_code


class Process:
    def __init__(self, arguments, environment, log):
        self.log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(
                arguments,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self._known = {psutil.Process(self.popen.pid)}

    @property
    def output(self):
        return self.log.read_text()

    def says(self, pattern):
        def found():
            has_ended = self.popen.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not has_ended, self.output
            return match

        return wait_until(found, what=f"{pattern!r} in {self.log}")

    def tree(self):
        """It and every live process that was ever seen below it."""
        for process in list(self._known):
            with suppress(psutil.Error):
                self._known.update(process.children(recursive=True))
        return [process for process in self._known if _is_alive(process)]

    def signal_all(self, number):
        for process in self.tree():
            with suppress(psutil.Error):
                process.send_signal(number)

    def kill_all(self):
        # Frozen first, so that none of them can react to the death of another.
        self.signal_all(signal.SIGSTOP)
        self.signal_all(signal.SIGKILL)
        self.popen.wait()

    def stop(self, number=signal.SIGTERM):
        self.tree()
        self.popen.send_signal(number)
        return self.popen.wait(timeout=90)


def _is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Installation:
    def __init__(self, folder, *, migrated=True, **variables):
        """The database starts as a copy of an empty migrated one, and passwords get a quick hash.

        If `migrated` is false, it takes neither short cut.
        """
        self.folder = folder
        self.home = folder / "home"
        self.processes = []
        self.database_name, self.database_url = f"i{uuid.uuid4().hex}", None
        if settings.POSTGRES:
            template = _migrated().database_name if migrated else "template1"
            self.database_url = settings.POSTGRES.create_database(self.database_name, template)
        elif migrated:
            shutil.copytree(_migrated().home, self.home, ignore=shutil.ignore_patterns("*.key"))
        plugin = folder / "plugins" / "test_activities-0.dist-info"
        plugin.mkdir(parents=True)
        (plugin / "METADATA").write_text("Name: test-activities\nVersion: 0\n")
        (plugin / "entry_points.txt").write_text("[nodepilot.activities]\ntests = tests.support.activities\n")
        self.environment = os.environ | {
            "DJANGO_SETTINGS_MODULE": "tests.support.process_settings" if migrated else "nodepilot.settings",
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(plugin.parent)]),
            "NODEPILOT_HOME": str(self.home),
            "NODEPILOT_DATABASE_URL": self.database_url or "",
            "NODEPILOT_ADMIN_PASSWORD": PASSWORD,
        }
        self.configure(**variables)

    def configure(self, **variables):
        self.environment |= {f"NODEPILOT_{name}": str(value) for name, value in variables.items()}

    def command(self, *arguments):
        """Runs to its end."""
        return subprocess.run(
            _nodepilot(arguments), env=self.environment, capture_output=True, text=True, timeout=120
        )

    def start(self, *arguments):
        process = Process(_nodepilot(arguments), self.environment, self.folder / f"{len(self.processes)}.log")
        self.processes.append(process)
        return process

    def serve(self, command="serve"):
        """Starts a web server and signs in to it."""
        process = self.start(command, "--port", "0")
        self.url = process.says(r"running at (http://\S+)/")[1]
        self._http = requests.Session()
        self._http.trust_env = False
        credentials = {"username": "admin", "password": PASSWORD}
        login = self.api("POST", "/auth/login", credentials, headers={"X-Auth-Token-Response": "true"})
        self._http.headers["Authorization"] = f"Bearer {login['token']}"
        return process

    def api(self, method, path, body=None, **options):
        response = self._http.request(method, f"{self.url}/api{path}", json=body, timeout=60, **options)
        if not response.ok:
            raise Refused(response)
        return response.json() if response.content else None

    def publish(self, definition, name="Test"):
        body = {"name": name, "definitionJson": json.dumps(definition)}
        workflow = self.api("POST", "/workflows", body)
        return self.api("POST", f"/workflows/{workflow['id']}/publish", body)["id"]

    def execute(self, workflow_id, **parameters):
        return self.api("POST", f"/workflows/{workflow_id}/execute", {"parameters": parameters})["id"]

    def finish(self, run_id, seconds=90):
        """The ended run, with its steps by node id."""

        def ended():
            run = self.api("GET", f"/executions/{run_id}")
            return run if run["completedAt"] else None

        run = wait_until(ended, seconds, f"run {run_id} to end", pause=0.1)
        return run | {
            "steps": {step["stepId"]: step for step in self.api("GET", f"/executions/{run_id}/steps")}
        }

    def sql(self, query):
        with closing(self.connect()) as connection:
            return connection.execute(query).fetchall()

    def connect(self, timeout=30):
        if self.database_url:
            return psycopg.connect(self.database_url, autocommit=True)
        return sqlite3.connect(self.home / "nodepilot.sqlite3", timeout=timeout, isolation_level=None)

    def driver_pid(self):
        query = "SELECT pid FROM executions_driverlease WHERE is_resident"
        return wait_until(lambda: self.sql(query), what="a driver", pause=0.1)[0][0]

    def kill_drivers(self):
        """A run that starts together with the server can go to another driver than the resident one."""
        query = "SELECT pid FROM executions_driverlease"
        for (pid,) in wait_until(lambda: self.sql(query), what="a driver", pause=0.1):
            os.kill(pid, signal.SIGKILL)

    def close(self):
        for process in self.processes:
            process.kill_all()
            # pytest shows this if the test failed.
            print(f"--- {process.popen.args[3:]}\n{process.output[-6000:]}")


@cache
def _migrated():
    template = Installation(settings.NODEPILOT_HOME / "template", migrated=False)
    done = template.command("migrate", "--skip-checks")
    assert done.returncode == 0, done.stderr
    return template


def _nodepilot(arguments):
    return [sys.executable, "-m", "nodepilot", *map(str, arguments)]
