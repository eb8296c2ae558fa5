from workflows.models.model_profile import ModelProfile
from workflows.resources.registry import Kind, register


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
