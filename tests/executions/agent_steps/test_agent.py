"""aiAgent on the real engine, against a scripted model server."""

import json
import threading
from dataclasses import replace

import pytest

from executions import verbs
from executions.agents.tools import toolbox
from executions.agents.tools.web import http_tool
from executions.cluster.inline import driving
from executions.models import HostSlot, Step
from executions.models.agents import AgentEvent, AgentRun
from tests.support import http
from tests.support.agents import agent_node, entries, run_agent, tool
from tests.support.data_steps import stored_connection
from tests.support.definitions import chain, node, trigger
from tests.support.engine import finish, publish, run, set_global, wait_until
from tests.support.file_steps import make_tree, posix_only
from tests.support.http import Answer, HttpServer
from tests.support.model_server import HANG, Reply, calls, calls_all, fails, says
from workflows.models.model_profile import ModelProfile

pytestmark = posix_only

SCHEMA = {"type": "object", "required": ["free"], "properties": {"free": {"type": "integer"}}}
AS_JSON = {"resultFormat": "json", "resultSchema": SCHEMA}


def counts(step):
    return step.params["modelCalls"], step.params["toolCalls"]


def test_an_agent_reads_with_a_tool_and_reports(model, logs):
    model.script(calls("files_search", path=f"{logs}/app.log", query="error"), "The disk is full.")

    step = run_agent(tool("files_search", logs), agent={"instructions": "Be brief.", "model": "larger"})

    assert (step.status, step.output, step.is_partial) == ("Succeeded", "The disk is full.", False)
    assert step.params == {
        "agentRunId": str(AgentRun.objects.get(status="Succeeded", result=step.output).pk),
        "outcome": "completed",
        "outcomeReason": "The agent reported the task as done.",
        "modelCalls": 2,
        "toolCalls": 1,
        "delegations": 0,
        "promptTokens": 20,
        "completionTokens": 10,
    }
    first, second = model.requests
    assert (first.tools, first.last, first.body["model"]) == (["files_search"], "Look into it.", "larger")
    assert "Be brief." in first.system
    assert second.tool_results == ["byte 6: ERROR disk full"]
    assert " ".join(AgentEvent.objects.values_list("kind", flat=True)) == (
        "model_call model_reply tool_call tool_result model_call model_reply end"
    )


def test_what_the_model_may_not_do_is_refused_and_the_journal_shows_it(model, logs):
    made = logs / "made"
    model.script(
        calls_all(
            ("files_read", {"path": f"{logs}-private/note.txt"}),
            ("files_list", {"path": str(logs)}),
            ("files_write", {"path": str(made), "content": "x"}),
            ("cmd", {"command": "type x"}),
            ("powershell", {"command": f"New-Item {made}"}),
            ("files_read", "{not json"),
            ("files_read", {"path": "a", "allowedPaths": ["/"]}),
        ),
        "BLOCKED: I may not read it.\nNothing was found.",
    )

    step = run_agent(tool("files_read", logs), tool("files_write", logs), tool("powershell", logs))

    reasons = [
        "outside",
        "not among your tools",
        "only read",
        "'cmd'",
        "'New-Item'",
        "not JSON",
        "do not fit",
    ]
    assert entries("tool_refused") == model.requests[1].tool_results
    assert [why in told for why, told in zip(reasons, entries("tool_refused"), strict=True)] == [True] * 7
    assert model.requests[0].tools == ["powershell", "files_read"]
    assert not made.exists()
    assert (step.status, step.output, step.is_partial) == ("Succeeded", "Nothing was found.", True)
    assert (step.params["outcome"], step.params["outcomeReason"]) == ("blocked", "I may not read it.")


def test_secrets_reach_neither_the_model_nor_the_journal(model, logs):
    secret = "hunter2-Zq9xK"
    set_global("key", secret, secret=True)
    stored_connection("Unused", "hunter3-of-db", provider="postgres", host="db.example.test", username="app")
    make_tree(logs, {"long.txt": "hunter3-of-db".ljust(15_995, "x") + secret})
    model.script(calls("bash", command=f"cat {logs}/long.txt"), f"I guess {secret}")

    run_agent(tool("bash", logs), task="Find {{globals.key}}", agent={"instructions": "{{globals.key}}"})

    assert model.requests[1].tool_results[0].endswith("x***\n…(cut at 16,000 characters)")
    kept = [*AgentEvent.objects.values(), *AgentRun.objects.values(), *(each.body for each in model.requests)]
    assert "hunte" not in str(kept)


@pytest.mark.parametrize(
    ("budget", "spent", "reason"),
    [({"maxModelCalls": 4}, (4, 3), "4 model calls"), ({"maxToolCalls": 2}, (4, 2), "2 tool calls")],
)
def test_a_model_that_loops_stops_at_its_budget_and_reports_without_tools(model, budget, spent, reason):
    model.when(lambda request: request.tools, calls("logs_search", artifactId="x", query="y"), repeat=True)
    model.script("All done, surely.")

    step = run_agent(tool("logs_search"), **budget)

    assert (step.status, step.output, step.params["outcome"]) == ("Succeeded", "All done, surely.", "partial")
    assert step.params["outcomeReason"] == f"The budget of {reason} is used up."
    assert counts(step) == spent
    assert [bool(request.tools) for request in model.requests] == [True, True, True, False]


def test_a_model_that_never_stops_calling_fails_at_the_admins_limit(model, settings):
    settings.NODEPILOT_AGENT_MAX_MODEL_CALLS = 3
    model.when("", calls("anything"), repeat=True)

    step = run_agent()

    assert step.error == "The budget of 3 model calls is used up. The model wrote no report."
    assert (len(model.requests), counts(step), step.params["outcome"]) == (3, (3, 2), "unassessed")


def test_a_json_report_gets_one_repair_and_is_typed_data(model):
    model.script(
        'PARTIAL: one disk only\n{"free": "lots"}',
        says('```json\n{"free": 12.0, "x": 0.1234567890123456789}\n```', usage=None),
    )

    finished = run(chain(agent_node(**AS_JSON), node("tell", config={"message": "{{a.json.free}}"})))

    assert (finished["a"].output, finished["tell"].output) == (
        '{"free":12.0,"x":0.1234567890123456789}',
        "12.0",
    )
    assert finished["a"].params["outcomeReason"] == "one disk only"
    assert json.dumps(SCHEMA, separators=(",", ":")) in model.requests[0].system
    assert "$.free: 'lots' is not of type 'integer'" in model.requests[1].last


@pytest.mark.parametrize(
    ("script", "config", "error"),
    [
        (["no", "still no"], AS_JSON, "even after one repair: it is not JSON"),
        ([calls("x"), "no"], AS_JSON | {"maxModelCalls": 2}, "no model call is left to repair it"),
        ([Reply(b"<html>")], {}, "JSON"),
        ([says("All is well but", "length")], {}, "cut off at the token limit"),
        ([says("")], {}, "is empty"),
        ([says("x" * 64_001)], {}, "the limit is 64,000"),
        ([fails(429), fails(429)], {}, "429"),
        ([HANG], {"timeoutSeconds": 0.3}, "The time budget of 0.3 seconds is used up."),
        ([], {"agent": {"skillIds": ["1" * 32]}}, "There is no skill with the id"),
    ],
)
def test_a_lasting_fault_ends_in_a_clear_step_error(model, script, config, error):
    model.script(*script)

    step = run_agent(**config)

    assert (step.status, step.params["outcome"]) == ("Failed", "unassessed")
    assert error in step.error
    assert AgentRun.objects.get(status="Failed").error == step.error
    assert not HostSlot.objects.exists()


def test_an_endpoint_that_stays_silent_fails_the_step_after_one_retry(model):
    ModelProfile.objects.update(timeout_seconds=1)
    model.script(HANG, HANG)

    step = run_agent()

    assert "did not answer within 1 s" in step.error
    assert len(entries("notice")) == 1


def test_without_a_profile_the_step_says_so(transactional_db):
    assert run_agent().error.startswith("AI is off")


def test_a_template_that_names_nothing_does_not_widen_the_allowed_paths(model, logs):
    step = run(chain(trigger(app=""), agent_node(tool("files_read", f"{logs}/{{{{manual.app}}}}"))))["a"]

    assert step.error.startswith("config.agent.tools[0].allowedPaths[0]: {{manual.app}} names nothing")


@pytest.mark.parametrize("hosts", ["{{manual.blank}}", "{{manual.settings.hosts}}"])
def test_a_template_that_names_no_host_does_not_allow_all(model, hosts):
    inputs = trigger(blank="", settings='{"hosts": []}')
    model.script("Done.")

    step = run(chain(inputs, agent_node(tool("http_request", allowedHosts=hosts))))["a"]

    assert step.error.startswith(f"config.agent.tools[0].allowedHosts: {hosts} names nothing")


def test_http_only_reads_listed_hosts_and_follows_no_redirect(model, settings):
    with HttpServer() as web:
        page, moved = web.on("/page", "healthy"), web.on("/moved", Answer(302, headers={"Location": "/page"}))

        def forbid_loopback(request):
            settings.NODEPILOT_HTTP_ALLOW = []
            return calls("http_request", url=page)

        asked = [
            {"url": page},
            {"url": moved},
            {"url": page, "method": "POST"},
            {"url": web.url(host="localhost")},
        ]
        model.script(calls_all(*(("http_request", each) for each in asked)), forbid_loopback, "Done.")

        run_agent(tool("http_request", allowedHosts=["127.0.0.1"]))

    read, redirected, posted, elsewhere, blocked = model.requests[2].tool_results
    assert (read[:8], read[-7:], redirected[:8]) == ("HTTP 200", "healthy", "HTTP 302")
    assert posted == "Refused: only GET and HEAD are allowed, not POST."
    assert "allowedHosts" in elsewhere
    assert blocked.startswith("Refused: The call is blocked")
    assert [(each.method, each.path) for each in web.requests] == [("GET", "/page"), ("GET", "/moved")]


def test_a_tool_call_that_hangs_is_given_up_and_the_agent_goes_on(model, monkeypatch):
    monkeypatch.setattr(toolbox, "http_tool", lambda hosts: replace(http_tool(hosts), seconds=0.3))
    with HttpServer() as web:
        model.script(calls("http_request", url=web.on("/slow", http.HANG)), "It hangs.")

        step = run_agent(tool("http_request"))

    assert (step.output, entries("tool_failed")) == (
        "It hangs.",
        ["Failed: It did not finish within 0.3 seconds."],
    )


def test_two_steps_run_at_once_and_a_cancel_frees_the_place(model):
    go_on = threading.Event()
    model.when("", lambda request: go_on.wait(60) and "Done.", repeat=True)
    workflow = publish(chain(agent_node()))

    with driving():
        runs = [verbs.start(None, workflow) for _ in range(3)]
        waiting = wait_until(Step.objects.filter(reason__contains="one of the 2 agent steps").first)
        wait_until(lambda: len(model.requests) == 2)
        cancelled = next(each for each in runs if each.pk != waiting.execution_id)
        assert entries("model_call") == ["scripted"] * 2
        verbs.cancel(None, cancelled)
        wait_until(lambda: len(model.requests) == 3)
        go_on.set()
        ended = {each.pk: finish(each).status for each in runs}

    assert sorted(ended.values()) == ["Cancelled", "Succeeded", "Succeeded"]
    assert dict(AgentRun.objects.values_list("execution", "status")) == ended
