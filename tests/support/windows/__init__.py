"""A pretended Windows machine: the WS-Man server or a local host, with stand-ins for Windows' parts."""

import json
from contextlib import contextmanager
from pathlib import Path

from executions.activities.windows import functions, power_management
from executions.remote.scripting import run_shipped
from tests.support.definitions import chain
from tests.support.engine import run
from tests.support.file_steps import run_locally
from tests.support.machines import on_target, register
from tests.support.wsman import WsManServer

STAND_INS = Path(__file__).with_name("StandIns.psm1")
LOADER = STAND_INS.with_name("load.ps1")

AWKWARD_NAME = """a*[b] "c" 'd' ’e’ $(throw 1) `n %PATH% ü時"""


class Windows:
    """The .ps1 files beside this one say what each part of the state holds."""

    def __init__(self, server, state_file):
        self.server = server
        self._state_file = state_file
        self.seed()

    def seed(self, **parts):
        empty = {"services": {}, "registry": {}, "tasks": {}, "wmi": {}, "calls": [], "power": None}
        # In one step, since a trigger may be reading it.
        written = self._state_file.with_suffix(".new")
        written.write_text(json.dumps(empty | {"events": {}} | parts))
        written.replace(self._state_file)

    def __getitem__(self, part):
        return json.loads(self._state_file.read_text("utf-8"))[part]

    def step(self, type, **config):
        """Runs a workflow of this one step, and returns the step."""
        if self.server is None:
            return run_locally(type, **config)
        return run(chain(on_target("step", type, config)))["step"]


@contextmanager
def pretended_windows(folder):
    """Registered as the machine "target". Needs `transactional_db`."""
    state_file = folder / "windows.json"
    environment = {"WINDOWS_STATE": str(state_file), "SystemRoot": r"C:\Windows", "TZ": "UTC"}
    with WsManServer(environment=environment, profile=STAND_INS) as server:
        register(server)
        yield Windows(server, state_file)


def local_windows(folder, monkeypatch):
    """The same stand-ins on a warm local host, without the engine."""
    state_file = folder / "windows.json"
    more = {"StandIns": str(STAND_INS), "StandInState": str(state_file)}

    def run_with_stand_ins(step, *names, arguments, **options):
        return run_shipped(step, LOADER, *names, arguments={**arguments, **more}, **options)

    monkeypatch.setattr(functions, "run_shipped", run_with_stand_ins)
    for module in (functions, power_management):
        monkeypatch.setattr(module, "require_windows", lambda step: None)
    return Windows(None, state_file)
