"""startWorkflow and forEach."""

import json
import threading
from dataclasses import asdict
from types import SimpleNamespace

import pytest

from executions import verbs
from executions.activities.contract import Callee, ChildResult, Done, Failed, Failure
from executions.activities.flow.for_each import ForEach
from executions.cluster.inline import driving
from executions.models import Execution, Signal, Step
from tests.support.definitions import chain, graph, node, trigger
from tests.support.engine import finish, publish, read, run, set_global, wait_until, with_types
from tests.support.scripted import Scripted, act, until_stopped
from workflows.verbs.editing import Draft, save
from workflows.verbs.publishing import disable, enable

pytestmark = pytest.mark.django_db(transaction=True)

ECHO = node("echo", "returnData", {"data": {"got": "{{manual.item}}"}})
LONG_WAIT = node("wait", "delay", {"seconds": 600})


def call(name="Child", **config):
    return node("call", "startWorkflow", {"workflowNameOrId": name, **config})


def loop(items, **config):
    return node("loop", "forEach", {"childWorkflowNameOrId": "Child", "items": items, **config})


def child(*steps):
    return publish(chain(*steps), "Child", checked=False)


def fails_on(*bad):
    return Scripted(work=lambda _, step: Failed("bad item") if step.inputs["item"] in bad else Done())


@pytest.mark.parametrize("way", ["Child", "cHILD", "id"])
def test_a_call_returns_the_childs_data(way):
    workflow = child(ECHO)

    finished = run(chain(call(str(workflow.pk) if way == "id" else way, parameters={"item": {"a": True}})))

    started = workflow.executions.get()
    assert finished["call"].params == {
        "got": {"a": True},
        "__executionId": str(started.pk),
        "__status": "Succeeded",
        "__workflowId": str(workflow.pk),
        "__workflowName": "Child",
    }
    assert (started.parent, started.triggered_by) == (finished.execution, "startWorkflow:call")
    assert not Signal.objects.exists()


def test_renaming_a_draft_breaks_no_caller():
    save(None, child(), Draft("Renamed", chain()))

    assert run(chain(call())).status == "Succeeded"


def test_a_call_that_cannot_be_made_says_why():
    disable(None, publish(chain(), "Off"))
    publish(chain(), "Twin")
    publish(chain(), "Twin")
    names = {
        "Absent": "no workflow 'Absent'",
        "Off": "is disabled",
        "Twin": "Several workflows",
        "Test": "itself",
    }

    finished = run(chain(*(node(name, "startWorkflow", {"workflowNameOrId": name}) for name in names)))

    assert [name for name, why in names.items() if why not in finished[name].error] == []


def test_calls_end_at_the_depth_limit():
    publish(chain(call("Test")), "Child")

    finished = run(chain(call()))

    assert "call depth limit of 10" in finished.execution.error_message
    assert Execution.objects.count() == 11


def test_a_failed_child_fails_the_call_and_a_retry_starts_a_new_one():
    workflow = child(act("work", fail="broken"))

    step = run(chain(call(retry={"maxAttempts": 2, "initialDelayMs": 0})), types=[Scripted()])["call"]

    assert (step.status, step.params["__status"], workflow.executions.count()) == ("Failed", "Failed", 2)
    assert "broken" in step.error


def test_a_child_with_an_unknown_outcome_is_not_run_again_by_its_callers_retry():
    child(act("work"))
    scripted = Scripted(work=lambda *_: Failed("lost", Failure.UNKNOWN))

    run(chain(call(retry={"maxAttempts": 3, "initialDelayMs": 0})), types=[scripted])

    assert len(scripted.calls) == 1


def test_a_call_that_times_out_cancels_its_child():
    workflow = child(LONG_WAIT)

    assert run(chain(call(timeoutSeconds=0.5)))["call"].error == "Timed out after 0.5 seconds."
    with driving():
        assert finish(workflow.executions.get()).status == "Cancelled"


@pytest.mark.parametrize("deepest", [LONG_WAIT, act("wait")], ids=["parked", "running"])
def test_cancel_reaches_grandchildren_but_not_a_detached_child(deepest):
    grandchild = publish(chain(deepest), "Grandchild", checked=False)
    child(call("Grandchild"))
    detached = publish(chain(LONG_WAIT), "Detached")
    fire = node("fire", "startWorkflow", {"workflowNameOrId": "Detached", "waitForCompletion": False})
    parent = verbs.start(None, publish(chain(fire, call())))

    with driving(with_types(Scripted(wait=until_stopped))):
        wait_until(grandchild.executions.filter(steps__node_id="wait", steps__status="Running").exists)
        verbs.cancel(None, parent)
        wait_until(lambda: Execution.objects.filter(status="Cancelled").count() == 3)

    assert detached.executions.get().status == "Running"
    assert read(parent)["fire"].params["waited"] is False


def test_a_secret_passes_through_a_child_unseen():
    set_global("pw", "very secret", secret=True)
    child(ECHO)
    scripted = Scripted()

    run(
        chain(call(parameters={"item": "{{globals.pw}}"}), act("use", text="{{call.param.got}}")),
        types=[scripted],
    )

    assert scripted.texts("use") == ["very secret"]
    assert "very secret" not in repr(list(Execution.objects.values()))


def test_a_partial_child_makes_its_parent_partial():
    child(act("work", fail="no", onError="tolerate"))

    assert run(chain(call()), types=[Scripted()]).execution.outcome == "partial"


@pytest.mark.parametrize(
    ("items", "items_format", "expected"),
    [
        ('["a", 2, {"k": null}]', "auto", ["a", 2, {"k": None}]),
        ('{\r\n  "k": 1,\r\n  "j": 2\r\n}', "auto", [{"k": 1, "j": 2}]),
        ('{"k": 1}', "json", [{"k": 1}]),
        ("{{manual.list}}", "auto", [{"hosts": ["x", "y"]}]),
        ("{{manual.one}}", "auto", [5]),
        ([[1], None, False], "auto", [[1], None, False]),
        (" a \r\n\r\nb\n", "auto", ["a", "b"]),
        ("[not json]\nb", "auto", ["[not json]", "b"]),
        ('["a"]', "lines", ['["a"]']),
        ("{{manual.list.hosts}}", "json", ["x", "y"]),
        ("[]", "json", []),
        ("{{manual.nothing}}", "auto", []),
    ],
)
def test_a_loop_runs_the_child_for_each_item_and_collects_what_it_returns(items, items_format, expected):
    child(ECHO)
    collect = node("all", "returnData", {"data": {"all": "{{loop.json}}"}})

    finished = run(
        chain(loop(items, itemsFormat=items_format), collect),
        {"list": {"hosts": ["x", "y"]}, "nothing": None, "one": 5},
    )

    assert finished.returned["all"] == [{"got": item} for item in expected]
    assert finished["loop"].params["total"] == finished["loop"].params["succeeded"] == len(expected)


@pytest.mark.parametrize(
    ("items", "error"),
    [
        ("5", "must be a JSON array"),
        ("[1,,2]", "line 1, column 4"),
        (json.dumps([0] * 10_001), "the limit is 10,000"),
    ],
    ids=["number", "broken", "too many"],
)
def test_bad_items_fail_the_loop_before_any_child_starts(items, error):
    workflow = child()

    assert error in run(chain(loop(items, itemsFormat="json")))["loop"].error
    assert not workflow.executions.exists()


def test_a_loop_runs_exactly_as_many_items_at_once_as_it_may():
    together, live = threading.Barrier(3, timeout=30), []

    def meet(config, step):
        live.append(step.query(Execution.objects.live().exclude(parent=None).count))
        together.wait()
        return Done()

    child(act("work"))

    assert (
        run(chain(loop(json.dumps([0] * 9), maxParallelism=3)), types=[Scripted(work=meet)]).status
        == "Succeeded"
    )
    assert max(live) == 3


def test_after_a_failure_the_running_items_finish_and_no_other_starts():
    def work(config, step):
        if step.inputs["item"] == "b":
            return Failed("bad item")
        seen = Step.objects.filter(node_id="loop", reason__contains="1 of 3")
        wait_until(lambda: step.query(seen.exists))
        return Done()

    child(act("work"), node("tidy-up"))

    step = run(chain(loop("a\nb\nc", maxParallelism=2)), types=[Scripted(work=work)])["loop"]

    assert [item["status"] for item in step.params["results"]] == ["Succeeded", "Failed", "Skipped"]
    assert (step.status, step.error) == ("Failed", 'Item 1 failed: Activity "work" failed: bad item')


def test_a_loop_that_an_earlier_release_began_keeps_counting_by_lines():
    state = {"callee": asdict(Callee("w", "v", "its body", "default", True)), "started": 1, "ended": 0}
    ended = ChildResult("id", 0, "Succeeded", False, "", None, False)
    config = ForEach.Config.model_validate({"items": '{\n"a": 1\n}', "inline": {}})

    wait = ForEach().run(
        config,
        SimpleNamespace(
            state=state, memo={}, ended_children=[ended], earlier_items=lambda *_: {}, result_limit=1000
        ),
    )

    assert ([each.inputs["item"] for each in wait.start], wait.state["total"]) == (['"a": 1'], None)


def test_a_child_gets_its_declared_types_and_a_bad_input_starts_nothing():
    declared = [{"name": "item", "type": "number", "required": True}]
    workflow = child(node("start", "manualTrigger", {"parameters": declared}), ECHO)
    good = node("good", "startWorkflow", {"workflowNameOrId": "Child", "parameters": {"ITEM": "9", "x": 1}})

    finished = run(
        graph([trigger(), good, call(), loop("1\nmany")], "start>good", "start>call", "start>loop")
    )

    assert (finished["good"].params["got"], workflow.executions.count()) == (9, 1)
    assert finished["call"].error == "The workflow 'Child' was not started. The input 'item' is required."
    assert "does not take item 1. The input 'item' must be a number" in finished["loop"].error


def test_passing_an_input_that_the_child_has_dropped_starts_nothing():
    workflow = child(trigger(item="default"))
    for inputs in ({"host": "default"}, {"host": "default", "more": ""}):
        save(None, workflow, Draft("Child", chain(trigger(**inputs))))
        enable(None, workflow)

    finished = run(graph([trigger(), call(parameters={"ITEM": 1}), loop("a")], "start>call", "start>loop"))

    assert "no longer has the input 'ITEM'. Its inputs are: host, more." in finished["call"].error
    assert "no longer has the input 'item'" in finished["loop"].error
    assert workflow.executions.count() == 0


def test_with_cancel_running_the_first_failure_cancels_running_items_and_skips_the_rest():
    child(act("work"))
    scripted = Scripted(
        work=lambda c, step: Failed("bad item") if step.inputs["item"] == "b" else until_stopped(c, step)
    )

    step = run(chain(loop("a\nb\nc", maxParallelism=2, cancelRunning=True)), types=[scripted])["loop"]

    assert [item["status"] for item in step.params["results"]] == [
        "Cancelled",
        "Failed",
        "Skipped",
    ]
    assert (step.status, step.output) == ("Failed", "forEach 'Child': 0/3 succeeded, 2 failed, 1 skipped")
    assert step.params["firstError"] == 'Activity "work" failed: bad item'


@pytest.mark.parametrize(
    ("bad", "status", "outcome"), [("b", "Succeeded", "partial"), ("abc", "Failed", "failed")]
)
def test_continue_on_error_fails_only_if_no_item_succeeds(bad, status, outcome):
    child(act("work"))

    finished = run(chain(loop("a\nb\nc", continueOnError=True)), types=[fails_on(*bad)])

    assert (finished.status, finished.execution.outcome) == (status, outcome)
    assert finished["loop"].params["failed"] == len(bad)


def test_an_item_that_takes_too_long_counts_as_failed():
    child(LONG_WAIT)

    assert "timed out after 0.2 seconds" in run(chain(loop("a", timeoutSecondsPerItem=0.2)))["loop"].error


def test_a_loop_works_when_the_driver_has_room_for_one_run_only(settings):
    settings.NODEPILOT_RUNS_PER_TASK = 1
    child(ECHO)

    assert run(chain(loop("a\nb\nc\nd", maxParallelism=2)))["loop"].params["succeeded"] == 4
