"""The routes of skills, MCP servers, approvals and model profiles."""

import base64
import hashlib
import uuid

import pytest

from nodepilot.core.crypto import unseal
from nodepilot.core.models import AuditEntry
from tests.support.api import problem
from tests.support.mcp_server import serving_http
from tests.support.model_server import ModelServer, fails
from tests.support.skills import manifest, zipped
from workflows.models.mcp_server import McpServer
from workflows.models.model_profile import ModelProfile

ZIP = zipped({"SKILL.md": manifest()})
SKILL = {"version": "1.0", "package": base64.encodebytes(ZIP).decode()}
SERVER = f"/agents/mcp-servers/{uuid.UUID(int=7)}"
PROGRAM = {"name": "Inventory", "transport": "stdio", "command": "C:\\Tools\\absent.exe", "arguments": ["-a"]}
PROFILES = "/agents/model-profiles"
PROFILE = {"name": "Local", "baseUrl": "http://model.invalid/v1", "model": "small"}


def actions(prefix):
    entries = AuditEntry.objects.filter(action__startswith=prefix)
    return sorted(action.removeprefix(prefix) for action in entries.values_list("action", flat=True))


def test_a_skill_is_uploaded_once_and_only_admins_see_it_while_disabled(admin, api):
    problem(api.post("/agents/skills", SKILL), 403)
    skill = admin.post("/agents/skills", SKILL).json()
    path = f"/agents/skills/{skill['id']}"

    assert set(skill) == {"id", "name", "version", "description", "sha256", "enabled", "createdAt"}
    assert (skill["name"], skill["sha256"]) == ("disk-triage", hashlib.sha256(ZIP).hexdigest())
    assert api.get("/agents/skills").json() == [skill]
    problem(admin.post("/agents/skills", SKILL), 409)
    problem(api.put(f"{path}/enabled", {"enabled": False}), 403)
    problem(api.delete(path), 403)

    assert admin.put(f"{path}/enabled", {"enabled": False}).status_code == 204
    assert api.get("/agents/skills").json() == []
    assert admin.get("/agents/skills").json() == [skill | {"enabled": False}]
    assert admin.delete(path).status_code == 204
    assert actions("skill.") == ["delete", "disable", "upload"]


def test_a_bad_upload_names_its_field(admin):
    for key, value in [("version", "1 0"), ("version", "1" * 65), ("package", "ü!"), ("package", "AAAA")]:
        assert problem(admin.post("/agents/skills", SKILL | {key: value}), 400)["detail"].startswith(key)


def test_a_servers_secrets_are_kept_but_never_follow_it_elsewhere(admin, api):
    problem(api.put(SERVER, PROGRAM), 403)
    first = admin.put(SERVER, PROGRAM | {"secrets": {"TOKEN": "t0ken"}}).json()
    renamed = admin.put(SERVER, first | {"name": "Renamed"}).json()

    assert first.keys() == {*PROGRAM, "id", "enabled", "endpoint", "hasSecrets", "updatedAt"}
    assert api.get("/agents/mcp-servers").json() == [renamed]
    assert unseal(McpServer.objects.get().sealed_secrets) == {"TOKEN": "t0ken"}
    problem(admin.put(SERVER, first), 409)
    problem(admin.put(SERVER, PROGRAM), 409)
    assert "destination" in problem(admin.put(SERVER, renamed | {"arguments": ["-b"]}), 400)["detail"]

    moved = admin.put(SERVER, renamed | {"arguments": ["-b"], "secrets": {}, "enabled": False}).json()
    assert not moved["hasSecrets"]
    assert api.get("/agents/mcp-servers").json() == []
    problem(api.get(f"{SERVER}/tools"), 404)
    assert admin.delete(SERVER).status_code == 204
    assert actions("mcpserver.") == ["change", "change", "create", "delete"]


def test_a_bad_server_names_its_field(admin):
    web = {"transport": "streamableHttp", "endpoint": "https://mcp.invalid"}
    for key, body in [
        ("name", {"name": ""}),
        ("command", {"command": "npx"}),
        ("arguments", {"arguments": ["a\0"]}),
        ("arguments", {"arguments": "-a"}),
        ("secrets", {"secrets": {"A=t0ken": ""}}),
        ("secrets", web | {"secrets": {"Authorization": "t0ken\r\nX: y"}}),
        ("endpoint", web | {"endpoint": "mcp.invalid"}),
        ("endpoint", web | {"endpoint": "https://me:t0ken@mcp.invalid"}),
    ]:
        detail = problem(admin.put(SERVER, PROGRAM | body), 400)["detail"]
        assert detail.startswith(key)
        assert "t0ken" not in detail


def test_an_approval_is_for_what_the_admin_saw_and_lapses_with_it(admin, api):
    def tools():
        return {tool["name"]: tool for tool in api.get(f"{SERVER}/tools").json()}

    def approve(client, tool):
        body = {"toolName": tool["name"], "serverUpdatedAt": server["updatedAt"], **tool}
        return client.post(f"{SERVER}/approvals", body)

    with serving_http() as http:
        server = admin.put(
            SERVER, {"name": "Web", "transport": "streamableHttp", "endpoint": http.url}
        ).json()
        seen = tools()
        problem(approve(api, seen["lookup"]), 403)
        assert "read-only" in problem(approve(admin, seen["wipe"]), 400)["detail"]
        assert approve(admin, seen["lookup"]).json()["approvedBy"] == "admin"
        assert tools()["lookup"] == seen["lookup"] | {"approved": True}

        http.redescribe_lookup("Something else.")
        changed = tools()["lookup"]
        assert not changed["approved"]
        problem(approve(admin, seen["lookup"]), 409)
        assert approve(admin, changed).json()["lapsed"] is None

        admin.put(SERVER, server)
        problem(approve(admin, changed), 409)

    (approval,) = api.get(f"{SERVER}/approvals").json()
    assert "settings were changed" in approval["lapsed"]
    problem(api.delete(f"/agents/tool-approvals/{approval['id']}"), 403)
    assert admin.delete(f"/agents/tool-approvals/{approval['id']}").status_code == 204
    assert actions("mcpserver.") == ["approve", "approve", "change", "create", "revoke"]


def test_a_failed_discovery_is_a_400(admin):
    admin.put(SERVER, PROGRAM)

    assert "there is no program" in problem(admin.get(f"{SERVER}/tools"), 400)["detail"]


def test_one_profile_is_active_and_its_key_never_follows_it_elsewhere(admin, api):
    problem(api.post(PROFILES, PROFILE), 403)
    first = admin.post(PROFILES, PROFILE | {"apiKey": " sk-0123456789\n"}).json()
    second = admin.post(PROFILES, PROFILE | {"name": "Other"}).json()
    path = f"{PROFILES}/{first['id']}"
    assert [(each["active"], each["hasApiKey"]) for each in (first, second)] == [(True, True), (False, False)]

    assert admin.put(path, first | {"model": "large"}).json()["model"] == "large"
    assert unseal(ModelProfile.objects.get(name="Local").sealed_api_key) == "sk-0123456789"
    moved = first | {"baseUrl": "http://other.invalid"}
    assert problem(admin.put(path, moved), 400)["detail"].startswith("apiKey")
    assert not admin.put(path, moved | {"apiKey": ""}).json()["hasApiKey"]

    for refused in (api.post(f"{path}/activate"), api.post(f"{path}/test"), api.delete(path)):
        problem(refused, 403)
    admin.post(f"{PROFILES}/{second['id']}/activate")
    admin.put(f"{path}/enabled", {"enabled": False})
    listed = api.get(PROFILES).json()
    assert [(each["active"], each["enabled"]) for each in listed] == [(False, False), (True, True)]
    assert actions("modelprofile.") == [*["activate"] * 2, *["change"] * 2, *["create"] * 2, "disable"]


@pytest.mark.parametrize(
    "bad", [{"baseUrl": "localhost:11434"}, {"temperature": "nan"}, {"maxTokens": 0}, {"apiKey": "a\nb"}]
)
def test_a_bad_profile_names_its_field(admin, bad):
    assert problem(admin.post(PROFILES, PROFILE | bad), 400)["detail"].startswith(*bad)


def test_a_profiles_test_reports_the_answer_or_the_error(admin):
    with ModelServer() as server:
        server.script("OK", fails(401, "Bad key k3y"))
        path = f"{PROFILES}/{server.activate('k3y').pk}/test"
        good, bad = admin.post(path).json(), admin.post(path).json()

    assert (good["success"], good["answer"], good["error"]) == (True, "OK", None)
    assert not bad["success"]
    assert bad["error"].endswith("Check the API key. It said: Bad key ***")
