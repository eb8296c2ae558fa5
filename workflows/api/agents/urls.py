from django.urls import path

import nodepilot.core.api.converters  # noqa: F401
from workflows.api.agents import mcp_servers, model_profiles, skills

urlpatterns = [
    path("agents/skills", skills.Skills.as_view()),
    path("agents/skills/<guid:id>", skills.SkillDetail.as_view()),
    path("agents/skills/<guid:id>/enabled", skills.SkillSwitch.as_view()),
    path("agents/mcp-servers", mcp_servers.Servers.as_view()),
    path("agents/mcp-servers/<guid:id>", mcp_servers.ServerDetail.as_view()),
    path("agents/mcp-servers/<guid:id>/tools", mcp_servers.Tools.as_view()),
    path("agents/mcp-servers/<guid:id>/approvals", mcp_servers.Approvals.as_view()),
    path("agents/tool-approvals/<guid:id>", mcp_servers.ApprovalDetail.as_view()),
    path("agents/model-profiles", model_profiles.Profiles.as_view()),
    path("agents/model-profiles/<guid:id>", model_profiles.ProfileDetail.as_view()),
    path("agents/model-profiles/<guid:id>/activate", model_profiles.Activate.as_view()),
    path("agents/model-profiles/<guid:id>/enabled", model_profiles.ProfileSwitch.as_view()),
    path("agents/model-profiles/<guid:id>/test", model_profiles.TryProfile.as_view()),
]
