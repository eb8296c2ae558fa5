"""Agents with skills, and with the tools of a real MCP server."""

from executions.models.agents import AgentRun
from tests.support.agents import entries, run_agent, tool
from tests.support.file_steps import posix_only
from tests.support.mcp_server import approve, register_http, register_stdio, serving_http
from tests.support.model_server import calls, calls_all
from tests.support.skills import add_skill
from workflows.models.mcp_server import McpServer
from workflows.models.skill import Skill


def mcp(server, name):
    return tool("mcp", mcpServerId=str(server.pk), mcpToolName=name)


def test_only_listed_and_approved_tools_are_called_and_each_call_checks_anew(model):
    with serving_http() as http:
        server = register_http(http.url)
        approve(server, "lookup", "broken", "surroundings")

        def change_the_tool(request):
            http.redescribe_lookup("Now it does something else.")
            return calls("mcp_lookup", key="db2")

        asked = [
            ("mcp_lookup", {"key": "db1"}),
            ("mcp_broken", {}),
            ("mcp_wipe", {}),
            ("mcp_surroundings", {}),
        ]
        model.script(calls_all(*asked), change_the_tool, "Rack 7.")

        step = run_agent(*(mcp(server, name) for name in ("lookup", "broken", "wipe")))

    assert http.calls == [("lookup", "db1")]
    assert model.requests[0].tools == ["mcp_lookup", "mcp_broken"]
    assert entries("tool_result") == ["db1 is in rack 7"]
    assert "The inventory is closed." in entries("tool_failed")[0]
    unapproved, unlisted, lapsed = entries("tool_refused")
    assert ["not approved" in unapproved, "not among your tools" in unlisted, "lapsed" in lapsed] == [
        True
    ] * 3
    assert step.params["outcome"] == "partial"
    assert "'wipe'" in step.params["outcomeReason"]


def test_a_tool_is_called_over_stdio(model):
    server = register_stdio(secrets={"TOKEN": "t0ken-Zq9xK"})
    approve(server, "lookup")
    model.script(calls("mcp_lookup", key="t0ken-Zq9xK"), "Rack 7.")

    assert run_agent(mcp(server, "lookup")).params["outcome"] == "completed"
    assert model.requests[1].tool_results == ["*** is in rack 7"]
    assert entries("tool_call") == ['{"key": "***"}']


def test_a_server_or_skill_that_is_off_or_gone_fails_the_step_before_any_model_call(model):
    server, skill = register_http("http://127.0.0.1:1/never-asked"), add_skill()
    McpServer.objects.update(is_enabled=False)
    Skill.objects.update(is_enabled=False)
    gone = McpServer(pk="11111111-1111-1111-1111-111111111111")

    from_tools = [{"tools": [mcp(each, "lookup")]} for each in (server, gone)]
    errors = []
    for agent in (*from_tools, {"skillIds": [str(skill.pk)]}):
        errors.append(run_agent(agent=agent).error)
        AgentRun.objects.get().execution.workflow.delete()

    assert errors == [
        "The MCP server 'Inventory' is disabled.",
        f"There is no MCP server with the id {gone.pk}.",
        f"The skill '{skill}' is disabled.",
    ]
    assert not model.requests


@posix_only
def test_a_skill_gives_instructions_files_and_scripts_that_pass_the_same_check(model, logs):
    files = {
        "resources/codes.md": "28 means a full disk",
        "scripts/errors.ps1": f"# Errors only.\r\nGet-Content {logs}/app.log |\r\n  Select-String ERROR\r\n",
        "scripts/tidy.ps1": f"New-Item {logs}/made",
        "scripts/errors.sh": f"grep ERROR {logs}/app.log",
    }
    skill = add_skill(files=files, instructions="Begin with the newest log.")
    scripts = [("run_skill_script", {"name": skill.name, "path": path}) for path in list(files)[1:]]
    reading = ("read_skill_resource", {"name": skill.name, "path": "codes.md"})
    model.script(
        calls_all(("load_skill", {"name": skill.name}), reading, *scripts, ("load_skill", {"name": "x"})),
        "Ok.",
    )

    run_agent(tool("powershell", logs), agent={"skillIds": [str(skill.pk)]})

    loaded, resource, ran, writing, no_shell, foreign = model.requests[1].tool_results
    assert "Begin with the newest log." in model.requests[0].system
    assert ("scripts/tidy.ps1" in loaded, resource, ran) == (True, "28 means a full disk", "ERROR disk full")
    assert writing.startswith("Refused: 'New-Item'")
    assert no_shell == "Refused: this script needs the tool 'bash', which you do not have."
    assert foreign.startswith("Refused: 'x' is not among your skills")
