from django.urls import path

from workflows.api.grants import Grants
from workflows.models import Credential, GlobalVariable, Machine
from workflows.models.connection import Connection
from workflows.resources.calendars import api as calendars
from workflows.resources.connections import api as connections
from workflows.resources.credentials import api as credentials
from workflows.resources.globals.api import GlobalDetail, Globals
from workflows.resources.machines import api as machines
from workflows.resources.mcp_servers import api as mcp_servers
from workflows.resources.model_profiles import api as model_profiles
from workflows.resources.skills import api as skills

urlpatterns = [
    path("machines", machines.Machines.as_view()),
    path("machines/<guid:id>", machines.MachineDetail.as_view(), name="api-machine"),
    path("machines/<guid:id>/test", machines.TryConnection.as_view()),
    path("machines/<guid:id>/grants", Grants.as_view(model=Machine)),
    path("credentials", credentials.Credentials.as_view()),
    path("credentials/<guid:id>", credentials.CredentialDetail.as_view(), name="api-credential"),
    path("credentials/<guid:id>/release", credentials.Release.as_view()),
    path("credentials/<guid:id>/grants", Grants.as_view(model=Credential)),
    path("global-variables", Globals.as_view()),
    path("global-variables/<guid:id>", GlobalDetail.as_view()),
    path("global-variables/<guid:id>/grants", Grants.as_view(model=GlobalVariable)),
    path("connections", connections.Connections.as_view()),
    path("connections/<guid:id>", connections.ConnectionDetail.as_view(), name="api-connection"),
    path("connections/<guid:id>/test", connections.TryDatabase.as_view()),
    path("connections/<guid:id>/grants", Grants.as_view(model=Connection)),
    path("calendars", calendars.Calendars.as_view()),
    path("calendars/<guid:id>", calendars.CalendarDetail.as_view(), name="api-calendar"),
    path("calendars/<guid:id>/days-off", calendars.DaysOff.as_view()),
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
