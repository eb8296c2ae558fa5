"""A miniature checkout with the real scripts. It installs without a network, and its programs only report."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"

_PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""
_BACKEND = """
import os, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    programs = ["nodepilot", "ruff", "mypy", "lint-imports", "pytest", "playwright"]
    files = {
        "mini.pth": os.getcwd(),
        "mini-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: mini\\nVersion: 1\\n",
        "mini-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
        "mini-1.dist-info/entry_points.txt": "\\n".join(
            ["[console_scripts]", *(f"{name} = reporter:main" for name in programs)]
        ),
        "mini-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(os.path.join(folder, "mini-1-py3-none-any.whl"), "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return "mini-1-py3-none-any.whl"
"""
_REPORTER = """
import json, os, pathlib, sys

def main():
    name = pathlib.Path(sys.argv[0]).stem
    settings = {key: value for key, value in os.environ.items() if key.startswith("NODEPILOT_")}
    report = {"command": [name, *sys.argv[1:]], "settings": settings, "pid": os.getpid(), "file": __file__}
    print(json.dumps(report | {"writes_bytecode": not sys.dont_write_bytecode}))
    variable = f"EXIT_{name}_{settings.get('NODEPILOT_TEST_DATABASE', '')}".strip("_").upper()
    sys.exit(int(os.environ.get(variable, 0)))
"""
_FETCH_TOOL = """
import os, sys
sys.exit("no network") if "OFFLINE" in os.environ else os.makedirs(sys.argv[2])
"""


@dataclass
class Finished:
    pid: int
    code: int
    output: str
    messages: str

    @property
    def reports(self):
        return [json.loads(line) for line in self.output.splitlines() if line.startswith("{")]


@dataclass
class Checkout:
    path: Path

    def run(self, script, *arguments, **variables):
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("NODEPILOT_")}
        with subprocess.Popen(
            [sys.executable, self.path / "scripts" / script, *arguments],
            env=inherited | {"PATH": "", "PIP_NO_INDEX": "1"} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            output, messages = process.communicate(timeout=300)
        return Finished(process.pid, process.returncode, output, messages)


def _lay_out(path):
    shutil.copytree(SCRIPTS, path / "scripts", ignore=shutil.ignore_patterns("__pycache__"))
    (path / "requirements").mkdir()
    files = {
        "pyproject.toml": _PYPROJECT,
        "backend.py": _BACKEND,
        "reporter.py": _REPORTER,
        "requirements/runtime.txt": "",
        "requirements/development.txt": "",
        "scripts/fetch_tool.py": _FETCH_TOOL,
        "scripts/check_designer.py": "import reporter; reporter.main()",
        "scripts/check_wheel.py": "import reporter; reporter.main()",
    }
    for name, content in files.items():
        (path / name).write_text(content)
    return Checkout(path)


@pytest.fixture
def new_checkout(tmp_path):
    return _lay_out(tmp_path / "a checkout")


@pytest.fixture(scope="session")
def _shared_checkout(tmp_path_factory):
    return _lay_out(tmp_path_factory.mktemp("scripts") / "a checkout")


@pytest.fixture
def checkout(_shared_checkout):
    """Set up for development. Tests share it, since a new environment takes seconds."""
    finished = _shared_checkout.run("test.py", "--version")
    assert finished.code == 0, finished.messages
    return _shared_checkout
