"""Which triggers take part in a run, and what a run says about its conditions."""

import pytest

from executions import verbs
from executions.cluster.inline import driving
from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger
from tests.support.engine import finish, publish, run, set_global

pytestmark = pytest.mark.django_db(transaction=True)


def timer(**config):
    return node("timer", "scheduleTrigger", {"cronExpression": "@daily", **config})


def fire(workflow, trigger_node="timer"):
    return verbs.start(None, workflow, triggered_by="scheduleTrigger", trigger_node=trigger_node)


def test_only_the_trigger_that_fired_runs_its_branch_and_a_join_below_both_runs():
    nodes = [trigger(), timer(), node("by_hand"), node("nightly"), node("end", "junction")]
    workflow = publish(graph(nodes, "start>by_hand>end", "timer>nightly>end"))
    call = node("call", "startWorkflow", {"workflowNameOrId": "Test"})
    caller = publish(chain(call), "Caller")

    with driving():
        manual, timed = finish(verbs.start(None, workflow)), finish(fire(workflow))
        called = finish(finish(verbs.start(None, caller)).execution.children.get())

    def ran(finished):
        return {name for name, status in finished.statuses.items() if status == "Succeeded"}

    assert ran(manual) == ran(called) == {"start", "by_hand", "end"}
    assert ran(timed) == {"timer", "nightly", "end"}
    assert timed["start"].reason == "Another trigger started this run."


def test_the_defaults_of_an_unfired_manual_trigger_stay_readable_after_parking_and_in_a_loop():
    read = {"message": "{{manual.site}} {{start.param.site}}"}
    loop = node("loop", "forEach", {"items": "[1]", "inline": graph([node("inner", config=read)])})
    nodes = [
        trigger(site="Graz"),
        timer(),
        node("pause", "delay", {"seconds": 1.2}),
        node("read", config=read),
    ]
    edges = ["start>pause>read>loop", "timer>pause", edge("read", "never", "start.success")]
    workflow = publish(graph([*nodes, loop, node("never")], *edges))

    with driving():
        finished = finish(fire(workflow))
        body = finish(finished.execution.children.get())

    assert (finished["read"].output, body["inner"].output) == ("Graz Graz", "Graz Graz")
    assert (finished["start"].status, finished["never"].status) == ("Skipped", "Skipped")


def test_a_run_fails_if_its_trigger_leads_nowhere_or_is_gone():
    workflow = publish(graph([trigger(), timer(), node("a")], "timer>a"))
    shared = publish(graph([trigger(), timer(onlyWhenFired=False), node("a")], "timer>a"), "Shared")

    with driving():
        manual, gone = finish(verbs.start(None, workflow)), finish(fire(workflow, "renamed"))
        assert finish(verbs.start(None, shared))["a"].status == "Succeeded"

    assert (manual.status, gone.status) == ("Failed", "Failed")
    assert "'start' fired, but leads to no step" in manual.execution.error_message
    assert "'renamed' fired, but this version has no such" in gone.execution.error_message


def test_a_trigger_that_failed_starts_nothing():
    broken = timer(cronExpression="{{globals.absent}}")

    finished = run(graph([broken, node("a"), node("b")], "timer>a", edge("timer", "b", "timer.failed")))

    assert finished.statuses == {"timer": "Failed", "a": "Skipped", "b": "Skipped"}
    assert finished["a"].reason == "The trigger 'timer' failed, so it starts nothing."


def test_a_published_version_without_join_goes_on_running():
    edges = [edge(name, "handler", f"{name}.failed") for name in "ab"]
    nodes = [trigger(), node("a"), node("b"), node("handler")]

    assert run(graph(nodes, "start>a>b", *edges), checked=False).status == "Succeeded"


def test_a_skipped_step_shows_the_compared_values_without_secrets():
    set_global("key", "s3cret-value" * 30, secret=True)
    nodes = [trigger(free="8"), node("a", config={"message": "key {{globals.key}}"}), node("b"), node("c")]
    enough = compare(output_of("start", param="free"), ">=", 10)
    empty = compare(output_of("a"), "isEmpty")

    finished = run(graph(nodes, "start>a", edge("a", "b", enough), edge("a", "c", empty)))

    assert finished["b"].reason.endswith('did not hold: start.param.free ("8") >= 10 is false.')
    assert finished["c"].reason.endswith('did not hold: a.output ("key ***") isEmpty is false.')


def test_values_without_an_order_fail_the_decision_and_the_run():
    enough = compare("{{manual.free}}", ">=", "10")
    decide = node("decide", "decision", {"cases": [{"name": "enough", "condition": enough}]})

    finished = run(
        graph([trigger(free="9,5"), decide, node("a")], "start>decide", edge("decide", "a", enough))
    )

    assert finished.statuses == {"start": "Succeeded", "decide": "Failed", "a": "Skipped"}
    assert '"9,5" >= "10" has no answer' in finished["decide"].error
    assert "Edge 'decide-a'" in finished.execution.error_message
    assert '"9,5" >= "10" has no answer' in finished.execution.error_message


def test_an_edge_in_a_loop_reads_a_field_of_the_item():
    is_a = compare({"kind": "variable", "source": "manual", "name": "item.kind"}, "==", "A")
    body = graph([node("each"), node("only")], edge("each", "only", is_a))

    finished = run(chain(node("loop", "forEach", {"items": '[{"kind":"A"},{"kind":"B"}]', "inline": body})))

    items = finished.execution.children.order_by("item_index")
    assert [finish(item)["only"].status for item in items] == ["Succeeded", "Skipped"]
