"""Workflows move between two running instances."""

import base64
import io
import json
import uuid
import zipfile
from contextlib import closing

import pytest

from tests.support.definitions import chain, node
from tests.support.installation import PASSWORD, Installation
from tests.support.portability import script_on, team
from tests.support.wsman import WsManServer

SCRIPT = "$password = 'kept by a pull'\n'ran there'"


def register_target(instance, server, machine_name, credential_name):
    account = {"domain": server.domain, "username": server.username, "password": server.password}
    machine = {"name": machine_name, "hostname": "127.0.0.1", "winRmPort": server.port}
    return (
        instance.api("POST", "/machines", machine)["id"],
        instance.api("POST", "/credentials", {"name": credential_name, **account})["id"],
    )


def add_skill(instance, name):
    with zipfile.ZipFile(package := io.BytesIO(), "w") as archive:
        archive.writestr(
            zipfile.ZipInfo("SKILL.md"), f"---\nname: {name}\ndescription: Helps.\n---\nLook twice."
        )
    body = {"version": "1", "package": base64.b64encode(package.getvalue()).decode()}
    return instance.api("POST", "/agents/skills", body)["id"]


def add_mcp_server(instance):
    body = {
        "name": "tickets",
        "enabled": True,
        "transport": "stdio",
        "command": "/bin/false",
        "arguments": [],
    }
    return instance.api(
        "PUT", f"/agents/mcp-servers/{uuid.uuid4()}", body | {"secrets": {"KEY": "mcp-s3cret"}}
    )["id"]


def definition_of(instance, workflow_id):
    return json.loads(instance.api("GET", f"/workflows/{workflow_id}")["definitionJson"])


@pytest.mark.full
def test_workflows_move_by_file_and_by_pull_get_repaired_and_run(installation, tmp_path):
    (tmp_path / "source").mkdir()
    production = installation
    with closing(Installation(tmp_path / "source")) as source, WsManServer() as server:
        source.serve("web")
        machine, credential = register_target(source, server, "test-web", "Test account")
        answer = node("answer", "returnData", {"data": {"said": "{{it.output}}"}})
        child = source.publish(chain(script_on(machine, credentialId=credential), answer), "Child")
        call = node("call", "startWorkflow", {"workflowNameOrId": child})
        parent = source.publish(chain(script_on(machine, credentialId=credential), call), "Parent")
        skills = [add_skill(source, name) for name in ("triage", "only-on-test")]
        tool = {"name": "mcp", "mcpServerId": add_mcp_server(source), "mcpToolName": "search"}
        member = {"targetMachineId": machine, "credentialId": credential, "skillIds": skills, "tools": [tool]}
        agents = source.publish(chain(team(**member)), "Agents")
        source.publish(chain(script_on(machine, script=SCRIPT)), "Secretive")
        export = source.api("GET", f"/workflows/export?ids={parent},{agents}&withCalled=true")

        production.serve()
        targets = register_target(production, server, "web", "Service account")
        skill, mcp_server = add_skill(production, "triage"), add_mcp_server(production)
        result = production.api("POST", "/workflows/import", export)
        agents, child, parent = (each["id"] for each in result["workflows"])
        dependencies = {each["name"]: each for each in result["report"]["dependencies"]}

        def repair(method, name, body=None):
            path = f"/import-reports/{result['report']['id']}/dependencies/{dependencies[name]['number']}"
            production.api(method, path, body)

        def assert_blocked(workflow_id):
            with pytest.raises(AssertionError, match="unresolved_workflow_dependency"):
                production.api("POST", f"/workflows/{workflow_id}/enable")

        assert_blocked(parent)
        for name, target in zip(("test-web", "Test account"), targets, strict=True):
            assert [each["id"] for each in dependencies[name]["candidates"]] == [target]
            repair("PUT", name, {"targetId": target})
        assert_blocked(agents)
        repair("DELETE", "only-on-test")
        for workflow_id in (agents, child, parent):
            production.api("POST", f"/workflows/{workflow_id}/enable")
        run = production.finish(production.execute(parent))

        assert (run["status"], run["steps"]["it"]["targetMachine"], server.commands_run) == (
            "Succeeded",
            "web",
            2,
        )
        assert definition_of(production, agents)["nodes"][1]["data"]["config"]["members"][1] == {
            "id": "worker",
            "targetMachineId": targets[0],
            "credentialId": targets[1],
            "skillIds": [skill],
            "tools": [tool | {"mcpServerId": mcp_server}],
        }
        assert "mcp-s3cret" not in json.dumps(export)

        namesake, _ = register_target(production, server, "test-web", "Unused")
        production.configure(SOURCE_PASSWORD=PASSWORD)
        done = production.command(
            "import", "--from", source.url, "--user", "admin", "--workflow", "Secretive", "--json"
        )

        assert done.returncode == 0, done.stderr
        pulled = definition_of(production, json.loads(done.stdout)["workflows"][0]["id"])
        assert pulled == chain(script_on(namesake, script=SCRIPT))
