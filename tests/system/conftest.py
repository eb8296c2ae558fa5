import os
import subprocess
import sys

import pytest

from tests.support.definitions import node


@pytest.fixture
def command(tmp_path):
    """Runs a `nodepilot` command that needs no installation."""
    environment = os.environ | {
        "DJANGO_SETTINGS_MODULE": "nodepilot.settings",
        "NODEPILOT_HOME": str(tmp_path / "home"),
    }

    def run(*arguments, **variables):
        return subprocess.run(
            [sys.executable, "-m", "nodepilot", *map(str, arguments)],
            env=environment | variables,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run


class Marks:
    """The file that `mark` steps write to, and a gate that they can wait for."""

    def __init__(self, folder):
        self.file, self.gate = folder / "marks", folder / "gate"
        self.file.touch()

    def step(self, name, *, gated=False, **config):
        settings = {
            "file": str(self.file),
            "line": f"{name} {{{{run.id}}}}",
            "gate": str(self.gate) if gated else "",
        }
        return node(name, "mark", settings | config)

    def of(self, name):
        """The run ids, once for each time that the step had its effect."""
        return [line.split()[1] for line in self.file.read_text().splitlines() if line.split()[0] == name]

    def open_gate(self):
        self.gate.touch()


@pytest.fixture
def marks(tmp_path):
    return Marks(tmp_path)
