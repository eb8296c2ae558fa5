"""The wheel in a Windows Python under Wine, with default settings."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import closing, suppress

import pytest
from django.core.files import locks
from platformdirs import user_cache_path

from tests.support.engine import wait_until
from tests.support.installation import PASSWORD, ROOT, Installation

CANNOT_HERE = 77
PATIENCE_SECONDS = 300


@pytest.fixture(scope="session")
def windows_python():
    cache = user_cache_path("nodepilot-wine", appauthor=False, ensure_exists=True)
    with (cache / "lock").open("w") as lock:
        # Another checkout would install its own wheel meanwhile.
        locks.lock(lock, locks.LOCK_EX)
        script = [sys.executable, ROOT / "scripts/install_under_wine.py", cache]
        done = subprocess.run(script, capture_output=True, text=True)
        if done.returncode == CANNOT_HERE:
            pytest.skip(" ".join(done.stderr.splitlines()[-2:]))
        assert done.returncode == 0, done.stderr
        yield json.loads(done.stdout.splitlines()[-1])


class WineProcess:
    """Its streams are pipes, since Python under Wine cannot start on a file."""

    def __init__(self, command, environment, folder):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.popen = subprocess.Popen(command, env=environment, cwd=folder, start_new_session=True, **pipes)
        self._lines = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.popen.stdout:
            self._lines.append(line)

    @property
    def output(self):
        return b"".join(self._lines).decode()

    def says(self, pattern):
        def found():
            has_ended = not self._reader.is_alive()
            match = re.search(pattern, self.output)
            assert match or not has_ended, self.output
            return match

        return wait_until(found, PATIENCE_SECONDS, repr(pattern), pause=0.2)

    def press_ctrl_c(self):
        os.killpg(self.popen.pid, signal.SIGINT)

    def wait(self):
        """For it and all that it started, which share the pipe."""
        wait_until(lambda: not self._reader.is_alive(), PATIENCE_SECONDS, "every process to end", pause=0.2)
        return self.popen.wait()

    def kill_all(self):
        """The supervisor's children end when it has gone."""
        if self.popen.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
        self.wait()


class WindowsInstallation(Installation):
    def __init__(self, folder, python, variables):
        self.folder, self.processes, self._python = folder, [], python
        ours = ("NODEPILOT_", "DJANGO_", "PYTHON")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.environment |= variables
        self.configure(HOME=self.path_of(folder / "home"), ADMIN_PASSWORD=PASSWORD)

    @staticmethod
    def path_of(path):
        return f"Z:{path}".replace("/", "\\")

    def python(self, *arguments):
        self.processes.append(
            WineProcess([*self._python, *map(str, arguments)], self.environment, self.folder)
        )
        return self.processes[-1]

    def start(self, *arguments):
        return self.python("-m", "nodepilot", *arguments)

    def sql(self, query):
        """From inside Wine, whose file locks are not those of this process."""
        rows = "sqlite3.connect('home/nodepilot.sqlite3', timeout=60).execute(sys.argv[1]).fetchall()"
        asking = self.python("-c", f"import json, sqlite3, sys; print(json.dumps({rows}))", query)
        assert asking.wait() == 0, asking.output
        return json.loads(self.processes.pop().output.splitlines()[-1])


@pytest.fixture
def windows(windows_python, tmp_path):
    with closing(WindowsInstallation(tmp_path, **windows_python)) as installation:
        yield installation
