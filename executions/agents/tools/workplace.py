"""The machine on which an agent's file and shell tools work."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, cast
from uuid import UUID

from django.conf import settings

from executions.activities.contract import Failure, StepContext, StepError
from executions.activities.file_scripts import run_file_script
from executions.activities.paths import plain_path
from executions.agents.definitions import AgentDefinition, Member, is_absolute
from executions.agents.tools.contract import Refused, ToolFailed
from executions.remote.targets import target_of
from executions.stopping import StopToken
from nodepilot.environment import SQLITE
from workflows.definition.values import Json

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
        if self.agent.use_service_identity and not settings.NODEPILOT_AGENT_SERVICE_IDENTITY:
            problem = "useServiceIdentity is refused until an admin sets NODEPILOT_AGENT_SERVICE_IDENTITY."
        elif target and self.agent.use_service_identity and target.credential:
            problem = f"useServiceIdentity is set, but '{target.machine}' is reached with a credential."
        elif target and not (self.agent.use_service_identity or target.credential):
            problem = f"There is no credential for '{target.machine}'. Give it one, or set useServiceIdentity."
        else:
            return
        raise StepError(problem, Failure.PERMANENT)

    def path(self, given: str) -> str:
        """What can be said of a path without the machine. The machine has the last word."""
        try:
            path = plain_path(given)
        except ValueError as error:
            raise Refused(f"the path '{given}' is not usable: {error}.") from None
        if "::" in path:
            raise Refused(f"the path '{given}' is not a plain file path.")
        if is_absolute(path):
            return path
        if not self.agent.working_directory:
            raise Refused(f"the path '{given}' is not absolute.")
        return f"{self.agent.working_directory.rstrip(chr(92) + '/')}/{path}"

    def run(self, script: str, arguments: Mapping[str, Json], allowed: Sequence[str], stop: StopToken) -> Json:
        """Runs a shipped script, whose paths must lie within `allowed`."""
        try:
            return run_file_script(
                self._context(stop),
                "agent_paths.ps1",
                script,
                arguments={**arguments, "Allowed": list(allowed), "Protected": _protected_paths()},
                reads_only=True,
                most_bytes=_MOST_REPLY_BYTES,
            )
        except StepError as error:
            if (message := str(error)).startswith(_REFUSED):
                raise Refused(message.removeprefix(_REFUSED)) from None
            raise ToolFailed(message) from None

    def _context(self, stop: StopToken) -> StepContext:
        return cast(StepContext, _StepAtWorkplace(self.step, self.agent, self._memo, stop))


class _StepAtWorkplace:
    """The step as the script runner sees it: with the agent's target, and one call's stop token."""

    def __init__(self, step: StepContext, agent: AgentDefinition, memo: dict[str, Any], stop: StopToken) -> None:
        self._step, self.memo, self.stop = step, memo, stop
        self._is_member = isinstance(agent, Member)
        if isinstance(agent, Member):
            self.target, self.credential_id = agent.target_machine_id.strip(), agent.credential_id.strip()
            self.node = replace(step.node, target=self.target, credential_id=self.credential_id)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._step, name)

    def queued(self, reason: str) -> AbstractContextManager[None]:
        """Waiting for a host counts as the agent's time, and is no reason to hand the run over."""
        return nullcontext()

    def show_target(self, name: str, machine_id: UUID) -> None:
        if not self._is_member:
            self._step.show_target(name, machine_id)


def _protected_paths() -> list[str]:
    """Sent to every machine, since one that is reached over WinRM may be the server itself."""
    own = [str(settings.NODEPILOT_HOME), *settings.NODEPILOT_AGENT_PROTECTED_PATHS]
    database = settings.DATABASES["default"]
    if database["ENGINE"] == SQLITE:
        own += [os.path.abspath(f"{database['NAME']}{ending}") for ending in ("", "-wal", "-shm", "-journal")]
    real = (os.path.realpath(path) for path in own if os.path.isabs(path))
    return list(dict.fromkeys(["/proc", "/sys", "/dev", *own, *real]))
