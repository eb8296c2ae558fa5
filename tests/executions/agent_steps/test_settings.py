"""What blocks publishing an agent step, and which rights it takes."""

import pytest

from nodepilot.core.errors import Forbidden
from tests.support.agents import agent_node, member, run_agent, team_node, tool
from tests.support.api import stored_credential, stored_machine, stored_workflow
from tests.support.definitions import chain
from workflows.definition.structure import read_graph
from workflows.definition.validation import validate
from workflows.uses import approve
from workflows.verbs.grants import grant


def as_json(schema):
    return agent_node(resultFormat="json", resultSchema=schema)


@pytest.mark.parametrize(
    ("step", "field", "message"),
    [
        (agent_node(tool("cmd")), "agent.tools[0].name", "the tool 'cmd' is refused"),
        (agent_node(tool("files_read")), "agent.tools[0].allowedPaths", "must not be empty"),
        (agent_node(tool("files_read", "logs")), "agent.tools[0].allowedPaths[0]", "absolute"),
        (agent_node(tool("files_read", "C:\\a\\..")), "agent.tools[0].allowedPaths[0]", "'..'"),
        (
            agent_node(tool("http_request", allowedHosts=["http://a"])),
            "agent.tools[0].allowedHosts[0]",
            "scheme",
        ),
        (agent_node({"name": "workflow_run"}), "agent.tools[0].workflowIds", "must not be empty"),
        (agent_node(tool("mcp", mcpToolName="x")), "agent.tools[0]", "needs mcpServerId"),
        (agent_node(tool("bash"), tool("BASH")), "agent.tools", "listed twice"),
        (agent_node(agent={"targetMachineId": "web"}), "agent", "set them on the node"),
        (agent_node(agent={"useServiceIdentity": True}), "agent.useServiceIdentity", "until an admin sets"),
        (agent_node(agent={"bashPath": "/opt/other"}), "agent.bashPath", "must end in bash"),
        (agent_node(retry={"maxAttempts": 2}), "retry", "not allowed"),
        (agent_node(maxModelCalls=1), "maxModelCalls", "2"),
        (agent_node(maxModelCalls="21"), "maxModelCalls", "NODEPILOT_AGENT_MAX_MODEL_CALLS"),
        (agent_node(timeoutSeconds=1201), "timeoutSeconds", "at most 1200"),
        (as_json(None), "resultSchema", "is required"),
        (as_json('{"type": "thing"}'), "resultSchema", "not a JSON Schema at $.type"),
        (as_json({"items": {"$ref": "other.json"}}), "resultSchema", "outside itself"),
        (team_node(), "members", "at least 2"),
        (team_node(member("x", isSupervisor=True)), "members", "exactly one supervisor, not 2"),
        (team_node(member("boss")), "members", "two members have the id 'boss'"),
        (team_node(member("a b")), "members[1].id", "letters, digits"),
        (team_node(member("x"), maxParallelMembers=2), "maxParallelMembers", "at most 1"),
        (team_node(member("x"), maxDelegations=21), "maxDelegations", "NODEPILOT_TEAM_MAX_DELEGATIONS"),
    ],
)
def test_a_bad_setting_is_named_with_its_place(step, field, message):
    [error] = validate(chain(step)).errors

    assert error.field == f"config.{field}"
    assert message in error.message


def test_templates_and_blanks_pass_and_a_typo_or_a_useless_tool_is_a_warning():
    tools = [tool("files_read", "{{manual.folder}}", allowedHosts=None), tool("files_write", alowedPaths=[])]
    step = team_node(
        member("x", *tools, credentialId=None, workingDirectory=""), retry=None, maxModelCalls=100
    )

    report = validate(chain(step))

    assert not report.errors
    assert [each.code for each in report.warnings] == ["unknown-key", "useless-tool"]


def test_a_members_credential_without_a_machine_is_a_warning():
    [warning] = validate(chain(team_node(member("x", tool("bash"), credentialId="1" * 32)))).warnings

    assert warning.field == "config.members[1].credentialId"


def test_publishing_takes_the_right_to_each_machine_credential_and_workflow(make_user):
    user, machine, credential, listed = (
        make_user(None),
        stored_machine(),
        stored_credential(),
        stored_workflow(),
    )
    remote = member("x", tool("powershell"), targetMachineId=str(machine.pk), credentialId=str(credential.pk))
    team = read_graph(
        chain(team_node(remote, member("y", tool("workflow_run", workflowIds=[str(listed.pk)]))))
    )

    with pytest.raises(Forbidden, match=r"use the credential .* use the machine .* run the workflow"):
        approve(user, team, "publish")
    for subject, right in ((machine, "use"), (credential, "use"), (listed, "run")):
        grant(None, subject, user, right)
    assert set(approve(user, team, "publish")) == {str(each.pk) for each in (machine, credential, listed)}
    assert approve(user, read_graph(chain(agent_node(tool("http_request")))), "publish") == []
    for on_the_server in (agent_node(tool("bash")), team_node(member("x", tool("files_list", "/logs")))):
        with pytest.raises(Forbidden, match="on the server itself"):
            approve(user, read_graph(chain(on_the_server)), "publish")


def test_the_workers_own_identity_is_never_implied(model):
    stored_machine(authentication="kerberos")

    step = run_agent(tool("powershell"), data={"targetMachineId": "web"})

    assert step.error == "There is no credential for 'web'. Give it one, or set useServiceIdentity."
