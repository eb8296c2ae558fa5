"""What a check works with: real steps on one machine, and a temporary folder there."""

import threading
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from executions import verbs
from executions.connectors.powershell.command import PowerShellCommand
from executions.connectors.stopping import within
from executions.models import Execution
from executions.remote.connection_test import DirectCaller
from executions.remote.scripting import shipped_request, shipped_result
from executions.remote.sessions import logged_on
from executions.remote.targets import target_for
from executions.states import Status
from workflows.definition.values import Json, parse
from workflows.models import Machine, Workflow
from workflows.verbs.editing import Draft, create
from workflows.verbs.publishing import enable

STEP_SECONDS = 120
_PAUSE_SECONDS = 0.05
_MOST_REPLY_BYTES = 2**20

_FACTS = """
$system = [Environment]::OSVersion.VersionString
$powershell = "$($PSVersionTable.PSVersion) $($PSVersionTable.PSEdition)"
$culture = [cultureinfo]::CurrentCulture.Name
$temp = [IO.Path]::GetTempPath()
$cmd = "$env:ComSpec"
"""


class CheckFailed(Exception):
    pass


class CheckSkipped(Exception):
    pass


@dataclass(frozen=True)
class Result:
    status: str
    output: str
    error: str
    params: Mapping[str, Json]


class Steps:
    """Each step is a workflow of its own, so this is for a throwaway store, with a driver that runs."""

    def __init__(self, machine: Machine, parent_folder: str = "") -> None:
        self.machine = machine
        self.interrupted = threading.Event()
        """Setting it cancels the step under way."""
        self.made_folder = ""
        self._parent_folder = parent_folder
        self._is_cleaning_up = False

    @cached_property
    def facts(self) -> Mapping[str, Json]:
        return self.script(_FACTS).params

    @cached_property
    def folder(self) -> str:
        """All that checks may change. It is made when the first one needs it."""
        parent = self._parent_folder or self.facts["temp"]
        # Creating would make it too, and it would stay.
        if not self._exists(parent):
            raise CheckFailed(f"There is no folder {parent} to make the temporary folder in.")
        parent = parent.rstrip("\\/")
        # Noted first, since a step that fails may have made it all the same.
        self.made_folder = self.made_folder or f"{parent}/NodePilotCheck-{uuid.uuid4().hex[:12]}"
        self.do("folderOperation", operation="create", path=self.made_folder)
        return self.made_folder

    def remove_folder(self) -> None:
        self._is_cleaning_up = True
        if self.made_folder and self._exists(self.made_folder):
            self.do("folderOperation", operation="delete", path=self.made_folder)

    def script(self, text: str, /, **inputs: str) -> Result:
        return _succeeded(self.finish(self.start("runScript", {"script": text}, inputs)))

    def do(self, type: str, **config: Json) -> Result:
        """The step must succeed."""
        return _succeeded(self.finish(self.start(type, config)))

    def start(self, type: str, config: Mapping[str, Json], inputs: Mapping[str, str] = {}) -> Execution:
        """The inputs are there as `{{manual.NAME}}`."""
        trigger = {"activityType": "manualTrigger", "config": {"parameters": [{"name": n} for n in inputs]}}
        step = {
            "activityType": type,
            "config": {"timeoutSeconds": STEP_SECONDS, **config},
            "targetMachineId": str(self.machine.pk),
        }
        definition = {
            "nodes": [
                {"id": id, "type": "activity", "data": data}
                for id, data in (("start", trigger), ("step", step))
            ],
            "edges": [{"id": "edge", "source": "start", "target": "step"}],
        }
        workflow = create(None, Draft(f"Check {uuid.uuid4()}", definition))
        enable(None, workflow)
        return verbs.start(None, Workflow.objects.get(pk=workflow.pk), dict(inputs))

    def finish(self, run: Execution) -> Result:
        live = Execution.objects.live().filter(pk=run.pk)
        while live.exists():
            time.sleep(_PAUSE_SECONDS)
            if self.interrupted.is_set() and not self._is_cleaning_up:
                self.cancel(run)
                raise CheckSkipped("It was interrupted.")
        step = run.steps.get(node_id="step")
        return Result(step.status, step.output, step.error, parse(step.params_json or "{}"))

    def wait_for_script(self, run: Execution) -> None:
        """Until it has been sent. Two logons at once could both be denied."""
        while not (run.steps.filter(in_doubt=True).exists() or self.interrupted.wait(_PAUSE_SECONDS)):
            if not Execution.objects.live().filter(pk=run.pk).exists():
                raise CheckFailed(self.finish(run).error or "The script ended too early.")

    def cancel(self, run: Execution) -> None:
        """Returns once the run has ended."""
        live = Execution.objects.live().filter(pk=run.pk)
        verbs.cancel(None, run)
        while live.exists():
            time.sleep(_PAUSE_SECONDS)

    def shipped(self, scripts: tuple[Path, ...], arguments: Mapping[str, Json]) -> Json:
        """Runs one of our scripts as a trigger does, outside any step."""
        tester, (request, reply) = DirectCaller(), shipped_request(scripts, arguments, _MOST_REPLY_BYTES)
        target = target_for(self.machine, None)
        with within(STEP_SECONDS, tester.stop) as tester.stop, logged_on(target, tester) as session:
            session.run(PowerShellCommand(request, reply), tester.stop.check)
        return shipped_result(reply)

    def _exists(self, folder: str) -> bool:
        return bool(self.do("folderOperation", operation="exists", path=folder).params["exists"])


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise CheckFailed(f"{what}: expected {wanted!r}, but got {found!r}.")


def _succeeded(result: Result) -> Result:
    if result.status != Status.SUCCEEDED:
        raise CheckFailed(result.error or f"The step ended as {result.status}.")
    return result
