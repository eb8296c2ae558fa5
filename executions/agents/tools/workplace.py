"""The machine on which an agent's file and shell tools work."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from django.conf import settings

from executions.activities.contract import StepContext, StepError
from executions.activities.failures import PermanentError
from executions.activities.files.file_scripts import run_file_script
from executions.agents.definitions import AgentDefinition, Member, is_absolute
from executions.agents.step_view import view_of
from executions.agents.tools.contract import Refused, ToolFailed
from executions.connectors.paths import plain_path
from executions.connectors.stopping import StopToken
from executions.remote.targets import target_of
from nodepilot.environment import SQLITE
from workflows.definition.values import Json, to_text

_REFUSED = "Refused: "
_MOST_REPLY_BYTES = 8 * 2**20


@dataclass
class Workplace:
    step: StepContext
    agent: AgentDefinition
    _memo: dict[str, Any] = field(default_factory=dict)

    def check(self) -> None:
        """Fails the step unless the run may work there, and as that account."""
        target = target_of(self._context(self.step.stop))
        if target and self.agent.use_service_identity and target.credential:
            problem = f"useServiceIdentity is set, but '{target.machine}' is reached with a credential."
        elif target and not (self.agent.use_service_identity or target.credential):
            problem = (
                f"There is no credential for '{target.machine}'. Give it one, or set useServiceIdentity."
            )
        else:
            return
        raise PermanentError(problem)

    def path(self, given: str) -> str:
        """What can be said of a path without the machine. The machine has the last word."""
        try:
            path = plain_path(given, allow_share=False)
        except ValueError as error:
            raise Refused(f"the path '{given}' is not usable: {error}.") from None
        if "::" in path:
            raise Refused(f"the path '{given}' is not a plain file path.")
        if is_absolute(path):
            return path
        if not self.agent.working_directory:
            raise Refused(f"the path '{given}' is not absolute.")
        return self.agent.working_directory.rstrip("\\/") + f"/{path}"

    def run(
        self, script: str, arguments: Mapping[str, Json], allowed: Sequence[str], stop: StopToken
    ) -> Json:
        """Runs a shipped script, whose paths must lie within `allowed`."""
        try:
            return run_file_script(
                self._context(stop),
                *(Path(__file__).with_name(name) for name in ("agent_paths.ps1", script)),
                arguments={**arguments, "Allowed": list(allowed), "Protected": _protected_paths()},
                reads_only=True,
                most_bytes=_MOST_REPLY_BYTES,
            )
        except StepError as error:
            if (message := str(error)).startswith(_REFUSED):
                raise Refused(message.removeprefix(_REFUSED)) from None
            raise ToolFailed(message) from None

    def _context(self, stop: StopToken) -> StepContext:
        step = replace(view_of(self.step, stop), memo=self._memo)
        if not isinstance(self.agent, Member):
            return step
        # A member has a target of its own, and the step as a whole has none to show.
        target, credential_id = self.agent.target_machine_id.strip(), self.agent.credential_id.strip()
        node = replace(step.node, target=self._written_target(self.agent), credential_id=credential_id)
        return replace(
            step, node=node, target=target, credential_id=credential_id, show_target=lambda *_: None
        )

    def _written_target(self, member: Member) -> str:
        """With its templates, which tell whether the run's data chose the host."""
        members = self.step.node.config.get("members")
        for each in members if isinstance(members, list) else ():
            if isinstance(each, dict) and to_text(each.get("id")).strip() == member.id:
                return to_text(each.get("targetMachineId")).strip()
        # The member itself came from a template.
        return to_text(members) if member.target_machine_id.strip() else ""


def _protected_paths() -> list[str]:
    """Sent to every machine, since one that is reached over WinRM may be the server itself."""
    own = [str(settings.NODEPILOT_HOME), *settings.NODEPILOT_AGENT_PROTECTED_PATHS]
    database = settings.DATABASES["default"]
    if database["ENGINE"] == SQLITE:
        own += [os.path.abspath(f"{database['NAME']}{ending}") for ending in ("", "-wal", "-shm", "-journal")]
    real = (os.path.realpath(path) for path in own if os.path.isabs(path))
    return list(dict.fromkeys(["/proc", "/sys", "/dev", *own, *real]))
