from collections.abc import Mapping

from django.db.models import QuerySet

from workflows.definition.problems import shorten
from workflows.models.skill import Skill
from workflows.resources.registry import Kind, register


@register
class Skills(Kind[Skill]):
    model = Skill
    name = "skill"
    hides_disabled = True
    route = "agents/skills"
    wording = {"view": "see skills", "add": "upload skills", "change": "enable or disable skills"}
    area = "AI"
    position = 70
    admin = "workflows.resources.skills.admin.SkillAdmin"
    api = "workflows.resources.skills.api.Skills"
    matched_by = "name, version and SHA-256"

    def rows(self) -> QuerySet[Skill]:
        return super().rows().defer("instructions")

    def detail(self, row: Skill) -> str:
        return shorten(row.description)

    def identify(self, row: Skill) -> Mapping[str, str]:
        return {"version": row.version, "sha256": row.sha256}
