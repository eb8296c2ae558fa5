"""workflow_run: child runs, and a conversation that survives the wait for them."""

import json

import pytest

from executions import verbs
from executions.agents.tools.workflows import first_writing_step
from executions.cluster.inline import driving
from executions.models import Execution, HostSlot
from executions.models.agents import AgentRun
from tests.support.agents import (
    agent_node,
    answers,
    delegates,
    entries,
    member,
    run_agent,
    run_team,
    speaking,
    tool,
)
from tests.support.definitions import chain, graph, node, trigger
from tests.support.engine import finish, publish, step_reaches, wait_until
from tests.support.model_server import calls, calls_all
from tests.support.scripted import Clock
from workflows.definition.structure import read_graph
from workflows.models import Workflow

WRITES = node("write", "runScript", {"script": "'pretended change'"})


def greeter(*before, name="Greeter"):
    greet = node("back", "returnData", {"data": {"greeting": "Hello {{manual.who}}"}})
    return publish(chain(trigger(who="nobody"), *before, greet), name)


def runs(*workflows):
    return tool("workflow_run", workflowIds=[str(each.pk) for each in workflows])


def start(workflow, **parameters):
    return "workflow_run", {"workflowId": str(workflow.pk), "parameters": parameters}


def test_parameters_and_return_data_keep_their_type_and_digits(model):
    declared = node("start", "manualTrigger", {"parameters": [{"name": "v", "type": "json"}]})
    child = publish(chain(declared, node("back", "returnData", {"data": {"v": "{{manual.v}}"}})), "Echo")
    value = '[12345678901234567.89,null,"007"]'
    model.script(
        calls_all(("workflow_run", f'{{"workflowId":"{child.pk}","parameters":{{"v":{value}}}}}')), "Ok"
    )

    run_agent(runs(child))

    assert f'"returnData":{{"v":{value}}}' in model.requests[1].tool_results[0]
    assert "v (json)" in model.requests[0].body["tools"][0]["function"]["description"]


def test_a_conversation_goes_on_in_another_driver_after_its_child_run(model):
    child = greeter(node("pause", "delay", {"seconds": 600}))
    model.script(calls_all(("unknown", {}), start(child, who="you")), "It says hello.")
    execution, clock = verbs.start(None, publish(chain(agent_node(runs(child))))), Clock()

    with driving():
        step_reaches(execution, "a", reason="Waiting for a workflow that an agent runs.")
        step_reaches(wait_until(execution.children.first), "pause", wake_at__isnull=False)
        assert not HostSlot.objects.exists()
    clock.skip(601)
    with driving(clock=clock):
        step = finish(execution)["a"]

    started = execution.children.get()
    assert (step.output, step.params["modelCalls"], step.params["toolCalls"]) == ("It says hello.", 2, 2)
    assert (started.depth, started.triggered_by) == (1, "aiAgent:a[0]")
    assert json.loads(model.requests[1].tool_results[1]) == {
        "executionId": str(started.pk),
        "status": "Succeeded",
        "returnData": {"greeting": "Hello you"},
    }
    assert "Greeter. Parameters: who" in model.requests[0].body["tools"][0]["function"]["description"]
    assert (AgentRun.objects.get().status, len(entries("tool_call"))) == ("Succeeded", 2)


@pytest.mark.parametrize("ending", ["cancel", "time"])
def test_what_ends_the_waiting_step_ends_its_child_and_its_journal(model, ending):
    child = greeter(node("pause", "delay", {"seconds": 6000}))
    model.script(calls_all(start(child)))
    execution, clock = verbs.start(None, publish(chain(agent_node(runs(child))))), Clock()

    with driving(clock=clock):
        started = wait_until(execution.children.first)
        verbs.cancel(None, execution) if ending == "cancel" else clock.skip(1201)
        step = finish(execution)["a"]
        assert finish(started).status == "Cancelled"

    assert AgentRun.objects.with_shown_status().get().shown_status == step.status
    assert step.error == ("" if ending == "cancel" else "The time budget of 1200 seconds is used up.")


def test_members_wait_for_their_own_child_runs(model):
    child = greeter()
    model.when(speaking("boss"), delegates("x", "y", "z"), "Report.")
    for name in "xy":
        twice = [calls_all(start(child, who=f"{name}{number}")) for number in (1, 2)]
        model.when(speaking(name), *twice, lambda request: answers(" ".join(request.tool_results)))
    model.when(speaking("z"), "I need none.")

    step = run_team(member("x", runs(child)), member("y", runs(child)), member("z"))

    x, y, z = (each["content"] for each in json.loads(model.requests[-1].last)["answers"])
    assert ["Hello x1" in x, "Hello x2" in x, "Hello y2" in y, "Hello y" in x, z] == [
        *[True] * 3,
        False,
        "I need none.",
    ]
    assert (step.params["outcome"], step.params["delegations"], step.params["toolCalls"]) == (
        "completed",
        3,
        7,
    )


def test_only_listed_enabled_unlocked_workflows_that_read_are_run(model, make_user):
    good, unlisted, off, locked = (greeter(name=name) for name in ("Good", "Unlisted", "Off", "Locked"))
    writing = greeter(WRITES, name="Writing")
    Workflow.objects.filter(pk=off.pk).update(is_enabled=False)
    Workflow.objects.filter(pk=locked.pk).update(
        checked_out_by=make_user("Operator"), checked_out_at=off.created_at
    )
    model.script(
        calls_all(*map(start, (unlisted, off, locked, writing)), start(good, other="x")), "Nothing ran."
    )

    run_agent(runs(good, off, locked, writing))

    reasons = ["workflowIds", "is disabled", "is locked", "'write' (runScript)", "not among its parameters"]
    assert [why in told for why, told in zip(reasons, entries("tool_refused"), strict=True)] == [True] * 5
    assert Execution.objects.count() == 1


def test_a_child_that_fails_is_a_failed_call_and_not_a_failed_step(model):
    child = greeter(node("ask", "jsonQuery", {"content": "{{manual.who}}", "jsonPath": "$"}))
    model.script(calls("workflow_run", workflowId=str(child.pk)), "It failed.")

    assert run_agent(runs(child)).status == "Succeeded"
    assert '"status":"Failed"' in entries("tool_failed")[0]


@pytest.mark.parametrize(
    ("step", "writer"),
    [
        (node("s", "delay", {"seconds": "{{manual.n}}"}), None),
        (node("s", "serviceManagement", {"action": "status", "serviceName": "{{manual.n}}"}), None),
        (node("s", "serviceManagement", {"action": "{{manual.n}}", "serviceName": "x"}), "s"),
        (node("s", "startWorkflow", {"workflowNameOrId": "Other"}), "s"),
        (node("s", "aiAgent", {"task": "x"}), "s"),
        (node("s", "madeUp"), "s"),
        (node("s", "runScript", {"script": "1"}, disabled=True), None),
        (node("s", "forEach", {"items": "a", "inline": graph([node("tell")])}), None),
        (node("s", "forEach", {"items": "a", "inline": graph([WRITES])}), "write"),
    ],
)
def test_a_workflow_reads_only_if_it_does_so_for_any_parameters(step, writer):
    found = first_writing_step(read_graph(chain(step)))

    assert (found and found.id) == writer
