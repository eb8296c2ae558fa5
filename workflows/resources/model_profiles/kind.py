from collections.abc import Iterable

from workflows.definition.catalog import Manner
from workflows.models.model_profile import ACTIVE, ModelProfile
from workflows.resources.registry import Kind, Meaning, register


@register
class ModelProfiles(Kind[ModelProfile]):
    model = ModelProfile
    route = "agents/model-profiles"
    wording = {"view": "see model profiles"}
    area = "AI"
    position = 60
    verb = "workflows.resources.model_profiles.verbs.save_profile"
    admin = "executions.resources.model_profiles.admin.ModelProfileAdmin"
    api = "executions.resources.model_profiles.api.Profiles"

    def names_of(self, row: ModelProfile) -> Iterable[str]:
        return [ACTIVE]

    def meaning(self, written: str, manner: Manner) -> Meaning:
        active = self.rows().filter(is_active=True).first()
        return Meaning(active, "" if active else "the model in the environment")

    @staticmethod
    def upsets(before: Meaning, after: Meaning) -> bool:
        """The first profile is added in order to become the active one."""
        return before.row is not None and before != after
