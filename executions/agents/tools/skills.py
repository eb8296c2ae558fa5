"""load_skill, read_skill_resource and run_skill_script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from pydantic import Field

from executions.agents.skills import LoadedSkill
from executions.agents.tools.contract import (
    MOST_OUTPUT_CHARACTERS,
    Arguments,
    Refused,
    Tool,
    make_tool,
)
from executions.agents.tools.excerpts import Mask
from executions.agents.tools.shells import Shell
from executions.connectors.stopping import StopToken
from workflows.definition.problems import shorten

READING_TOOLS = ("load_skill", "read_skill_resource")
"""These tell an agent nothing new about its task."""

_SHELLS = {".ps1": "powershell", ".sh": "bash"}
_PAGE = MOST_OUTPUT_CHARACTERS - 100


class Loading(Arguments):
    """Lists a skill's files, and repeats its instructions."""

    name: str


class Reading(Arguments):
    """Reads a text file of a skill."""

    name: str = Field(description="The skill.")
    path: str
    offset: int = Field(default=0, ge=0, description="In characters.")


class Running(Arguments):
    """Runs a .ps1 or .sh script of a skill, under the same rules as the shell tool that it needs."""

    name: str = Field(description="The skill.")
    path: str


@dataclass(frozen=True)
class Skills:
    skills: Sequence[LoadedSkill]
    shells: Mapping[str, Shell]
    mask: Mask

    def tools(self) -> list[Tool]:
        if not self.skills:
            return []
        return [
            make_tool("load_skill", Loading, self._load, f"Skills: {self._names}"),
            make_tool("read_skill_resource", Reading, self._read),
            make_tool("run_skill_script", Running, self._run),
        ]

    @property
    def _names(self) -> str:
        return ", ".join(skill.name for skill in self.skills)

    def _find(self, name: str) -> LoadedSkill:
        for skill in self.skills:
            if name in (skill.name, skill.id):
                return skill
        raise Refused(f"'{shorten(name)}' is not among your skills: {self._names}.")

    def _load(self, given: Loading, stop: StopToken) -> str:
        skill = self._find(given.name)
        return (
            f"{skill.name} {skill.version}. Files: {', '.join(skill.files) or 'none'}\n\n{skill.instructions}"
        )

    def _read(self, given: Reading, stop: StopToken) -> str:
        text = self.mask(self._find(given.name).read_resource(given.path))
        end = given.offset + _PAGE
        return text[given.offset : end] + (f"\n…(more from offset {end})" if end < len(text) else "")

    def _run(self, given: Running, stop: StopToken) -> str:
        skill, shell = self._find(given.name), _SHELLS.get(PurePosixPath(given.path).suffix.lower())
        if shell is None:
            raise Refused("only .ps1 and .sh scripts can be run.")
        if shell not in self.shells:
            raise Refused(f"this script needs the tool '{shell}', which you do not have.")
        return self.shells[shell].run(skill.read_script(given.path), stop)
