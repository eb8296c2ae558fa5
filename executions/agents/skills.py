"""The skills that an agent was given. Their files are read from the database and never unpacked to disk."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field

from executions.activities.contract import StepContext
from executions.activities.failures import PermanentError
from executions.agents.tools.contract import ToolFailed
from workflows.models.skill import Skill
from workflows.resources.skills.package import clean_path, decode_text, read_package


@dataclass(frozen=True)
class LoadedSkill:
    id: str
    name: str
    version: str
    sha256: str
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
    return LoadedSkill(
        str(skill.pk), skill.name, skill.version, skill.sha256, skill.description, skill.instructions, files
    )
