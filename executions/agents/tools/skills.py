"""An agent's skills and the tools that use them. Their files are never unpacked to disk."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from pydantic import Field

from executions.activities.contract import StepContext
from executions.activities.failures import PermanentError
from executions.agents.tools.contract import (
    MOST_OUTPUT_CHARACTERS,
    Arguments,
    Refused,
    Tool,
    ToolFailed,
    make_tool,
)
from executions.agents.tools.excerpts import Mask
from executions.agents.tools.shells import Shell
from executions.connectors.stopping import StopToken
from workflows.definition.problems import shorten
from workflows.models.skill import Skill
from workflows.resources.skills.package import clean_path, decode_text, read_package

READING_TOOLS = ("load_skill", "read_skill_resource")
"""These tell an agent nothing new about its task."""

_SHELLS = {".ps1": "powershell", ".sh": "bash"}
_PAGE = MOST_OUTPUT_CHARACTERS - 100


@dataclass(frozen=True)
class LoadedSkill:
    id: str
    name: str
    version: str
    description: str
    instructions: str
    files: Mapping[str, bytes] = field(repr=False)
    """All but SKILL.md, by paths such as `resources/codes.md`."""

    @property
    def scripts(self) -> list[str]:
        return [path for path in self.files if path.startswith("scripts/")]

    @property
    def resources(self) -> list[str]:
        return [path for path in self.files if not path.startswith("scripts/")]

    def read_resource(self, path: str) -> str:
        """The text of any file, scripts included. `resources/` may be left out. Raises ToolFailed."""
        return self._text(path, "resources", list(self.files))

    def read_script(self, path: str) -> str:
        """The text of a file in `scripts/`, which may be left out. Checking and running it is up to you."""
        return self._text(path, "scripts", self.scripts)

    def _text(self, path: str, folder: str, among: list[str]) -> str:
        wanted = clean_path(path).casefold()
        by_name = {each.casefold(): each for each in among}
        found = by_name.get(wanted) or by_name.get(f"{folder}/{wanted}")
        if found is None:
            has = ", ".join(among) or "none"
            raise ToolFailed(f"The skill '{self.name}' has no '{path}' in its {folder}. It has: {has}.")
        if (text := decode_text(self.files[found])) is None:
            raise ToolFailed(f"'{found}' of the skill '{self.name}' is not text in UTF-8 or UTF-16.")
        return text


def load_skill(step: StepContext, skill_id: str) -> LoadedSkill:
    """Fails the step if the skill is missing or disabled."""
    try:
        skill = step.query(Skill.objects.defer(None).filter(pk=uuid.UUID(skill_id)).first)
    except ValueError:
        skill = None
    if skill is None:
        raise PermanentError(f"There is no skill with the id '{skill_id}'.")
    if not skill.is_enabled:
        raise PermanentError(f"The skill '{skill}' is disabled.")
    files = read_package(bytes(skill.package)).files
    return LoadedSkill(str(skill.pk), skill.name, skill.version, skill.description, skill.instructions, files)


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
