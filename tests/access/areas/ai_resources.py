"""Model profiles, skills and MCP servers. Both endpoints are a closed port, so nothing answers."""

import base64

from nodepilot.core.crypto import seal
from tests.access.table import ADMIN, SIGN_IN, SIGNED_IN, Row, rows
from tests.access.world import NAME, SECRET
from tests.support.mcp_server import register_http
from tests.support.skills import add_skill, manifest, zipped
from workflows.models.model_profile import ModelProfile


def _admin_reaches(answer):
    """The admin gets as far as an answer that is not a success."""
    return (SIGN_IN, 403, 403, 403, 403, answer)


def _form(rest, body=None, expected=ADMIN):
    return ("GET", rest, ADMIN), ("POST", rest, expected, body)


_URL = "http://model.invalid/v1"
_SKILL = {"version": "1", "package": base64.b64encode(zipped({"SKILL.md": manifest("new")})).decode()}
_SERVER = {"name": "New", "transport": "streamableHttp", "endpoint": _URL}
_APPROVAL = {"toolName": "lookup", "serverUpdatedAt": "2020-01-01T00:00:00Z", "contractSha256": "0"}
_PROFILE = {"name": "New", "baseUrl": _URL, "model": "m", "apiKey": ""}
_PROFILE_FORM = {"name": "New", "base_url": _URL, "model": "m", "api_key": "k", "timeout_seconds": 5}
_OFF = {"enabled": False}
_DISABLED = [f"The MCP server '{NAME}-server' is disabled."]

API = [
    *rows(
        "api/agents/skills",
        "skill",
        ("GET", "", ADMIN),
        ("POST", "", ADMIN, _SKILL),
        ("DELETE", "/<guid:id>", ADMIN),
        ("PUT", "/<guid:id>/enabled", ADMIN, _OFF),
    ),
    *rows(
        "api/agents/mcp-servers",
        "mcp_server",
        ("GET", "", ADMIN),
        ("PUT", "/<guid:id>", ADMIN, _SERVER, {"path": "api/agents/mcp-servers/{skill}"}),
        ("DELETE", "/<guid:id>", ADMIN),
        ("GET", "/<guid:id>/tools", _admin_reaches(400)),
        ("GET", "/<guid:id>/approvals", ADMIN),
        ("POST", "/<guid:id>/approvals", _admin_reaches(409), _APPROVAL),
    ),
    Row("DELETE", "api/agents/tool-approvals/<guid:id>", ADMIN, "tool_approval"),
    *rows(
        "api/agents/model-profiles",
        "model_profile",
        ("GET", "", ADMIN),
        ("POST", "", ADMIN, _PROFILE),
        ("PUT", "/<guid:id>", ADMIN, _PROFILE),
        ("DELETE", "/<guid:id>", ADMIN),
        ("POST", "/<guid:id>/activate", ADMIN),
        ("PUT", "/<guid:id>/enabled", ADMIN, _OFF),
        ("POST", "/<guid:id>/test", ADMIN),
    ),
]

_EVERY_KIND = (
    ("GET", "", ADMIN),
    ("GET", "<uuid:pk>/", SIGNED_IN),
    ("GET", "<uuid:pk>/change/", ADMIN),
    *_form("<uuid:pk>/delete/"),
)
_SWITCH = ("POST", "<uuid:pk>/enable/", ADMIN), ("POST", "<uuid:pk>/disable/", ADMIN)

ADMIN_PAGES = [
    *rows(
        "admin/workflows/skill/",
        "skill",
        *_EVERY_KIND,
        *_SWITCH,
        *_form("add/", None, _admin_reaches("form error")),
    ),
    *rows(
        "admin/workflows/modelprofile/",
        "model_profile",
        *_EVERY_KIND,
        *_SWITCH,
        *_form("add/", _PROFILE_FORM),
        *_form("<uuid:pk>/edit/", _PROFILE_FORM),
        ("POST", "<uuid:pk>/test/", ADMIN),
        ("POST", "<uuid:pk>/activate/", ADMIN),
    ),
    *rows(
        "admin/workflows/mcpserver/",
        "mcp_server",
        *_EVERY_KIND,
        *_form("add/", _SERVER),
        ("GET", "<uuid:pk>/edit/", ADMIN),
        ("POST", "<uuid:pk>/edit/", _admin_reaches("form error")),
        ("POST", "<uuid:pk>/discover/", _admin_reaches(_DISABLED)),
        ("POST", "<uuid:pk>/approve/", _admin_reaches(["Discover the tools, then choose one to approve."])),
        ("POST", "<uuid:pk>/revoke/", ADMIN, {"tool": "lookup"}),
    ),
]


def populate(world):
    closed = f"http://127.0.0.1:{world.machine.port}"
    world.skill = add_skill(description=NAME)
    world.model_profile = ModelProfile.objects.create(
        name=f"{NAME}-profile", base_url=closed, model="m", sealed_api_key=seal(SECRET)
    )
    server = world.mcp_server = register_http(closed, f"{NAME}-server", {"Authorization": SECRET})
    server.is_enabled = False
    server.save()
    world.tool_approval = server.approvals.create(
        tool_name="lookup", server_updated_at=server.updated_at, contract_sha256="0"
    )
