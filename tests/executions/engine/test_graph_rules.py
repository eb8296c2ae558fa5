"""Which steps run, and how a run ends."""

import random
import threading
import time

import pytest

from executions import verbs
from executions.activities.contract import Done, Failed
from executions.cluster.inline import driving
from executions.states import LIVE
from tests.support.definitions import chain, compare, edge, graph, node, output_of, trigger
from tests.support.engine import finish, publish, run, with_types
from tests.support.random_graphs import random_definition
from tests.support.scripted import Scripted, act, until_stopped
from workflows.definition.validation import validate

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_workflow_without_nodes_succeeds_with_no_steps():
    finished = run(graph([]))

    assert (finished.status, finished.execution.outcome, finished.steps) == ("Succeeded", "ok", {})


@pytest.mark.parametrize("first", [node("first"), node("first", "manualTrigger", disabled=True)])
def test_without_an_enabled_trigger_the_run_fails_with_a_message_and_a_warning(first, caplog):
    finished = run(graph([first, node("a")], "first>a"))

    assert finished.status == "Failed"
    assert "no enabled trigger" in finished.execution.error_message
    assert set(finished.statuses.values()) == {"Skipped"}
    assert [record.levelname for record in caplog.records if "no enabled trigger" in record.message] == [
        "WARNING"
    ]


def test_every_skipped_step_says_why():
    nodes = [
        trigger(),
        node("off", disabled=True),
        *map(node, ["below", "cut", "alone", "closed", "next", "x", "y"]),
    ]
    edges = ["start>off>below", edge("start", "cut", disabled=True), edge("start", "closed", "start.failed")]

    finished = run(graph(nodes, *edges, "closed>next", "x>y>x"), checked=False)

    assert finished.status == "Succeeded"
    assert {name: step.reason for name, step in finished.steps.items() if step.status == "Skipped"} == {
        "off": "The step is disabled.",
        "below": "Its source 'off' is disabled.",
        "cut": "The edge from 'start' is disabled.",
        "alone": "No edge leads to this step, and only triggers start a run.",
        "closed": "The condition on the edge from 'start' did not hold: start succeeded.",
        "next": "Its source 'closed' did not run.",
        "x": "The step is on a cycle, so it can never run.",
        "y": "The step is on a cycle, so it can never run.",
    }


def test_a_cycle_fails_the_run_before_any_step_starts():
    finished = run(graph([trigger(), *map(node, "axy")], "start>a>x>y>x"), checked=False)

    assert (finished.status, set(finished.statuses.values())) == ("Failed", {"Skipped"})
    assert "'x' is on a cycle" in finished.execution.error_message


def test_a_condition_cannot_read_a_parallel_branch():
    racing = edge("a", "b", "beside.success")
    definition = graph([trigger(), *map(node, ["a", "b", "beside"])], "start>a", "start>beside", racing)

    finished = run(definition, checked=False)

    assert (finished.status, finished["b"].status) == ("Failed", "Skipped")
    assert "not an ancestor" in finished.execution.error_message
    assert [each.edge for each in validate(definition).errors] == [racing["id"]]


def test_notes_and_groups_are_not_steps():
    note = {"id": "note", "type": "stickyNote", "data": {"text": "hello", "disabled": True}}

    assert run(graph([trigger(), note], "start>note")).statuses == {"start": "Succeeded"}


def test_branches_run_at_the_same_time():
    together = threading.Barrier(3, timeout=30)
    meet = Scripted(**dict.fromkeys("abc", lambda config, step: Done(str(together.wait()))))

    finished = run(graph([trigger(), *map(act, "abc")], "start>a", "start>b", "start>c"), types=[meet])

    assert sorted(finished[name].output for name in "abc") == ["0", "1", "2"]


def test_a_failure_stops_nothing_but_fails_the_run_even_if_an_edge_handles_it():
    nodes = [trigger(), act("a", fail="first"), act("b", fail="second"), node("handler"), node("happy")]
    edges = ["start>a>b", edge("a", "handler", "a.failed"), edge("a", "happy", "a.success")]

    finished = run(graph(nodes, *edges), types=[Scripted()])

    assert (finished["handler"].status, finished["happy"].status) == ("Succeeded", "Skipped")
    assert (finished.status, finished.execution.outcome) == ("Failed", "failed")
    assert finished.execution.error_message == 'Activity "a" failed: first (+1 more failed activities)'


@pytest.mark.parametrize("config", [{"fail": "no"}, {"text": "{{manual.absent}}"}])
def test_a_tolerated_failure_makes_the_run_partial(config):
    finished = run(chain(act("a", onError="tolerate", **config)), types=[Scripted()])

    assert (finished["a"].status, finished.status, finished.execution.outcome) == (
        "Failed",
        "Succeeded",
        "partial",
    )


@pytest.mark.parametrize(("join", "expected"), [("any", "Succeeded"), ("all", "Skipped")])
def test_join_any_makes_a_shared_error_handler(join, expected):
    nodes = [trigger(), act("a"), act("b", fail="no"), node("handler", join=join)]
    edges = ["start>a", "start>b", edge("a", "handler", "a.failed"), edge("b", "handler", "b.failed")]

    assert run(graph(nodes, *edges), types=[Scripted()])["handler"].status == expected


def test_wait_any_cancels_the_running_loser_and_skips_the_waiting_one():
    nodes = [trigger(), node("quick"), act("slow"), node("later"), node("j", "junction", {"mode": "waitAny"})]
    edges = ["start>quick>j", "start>slow>j", "slow>later>j"]

    finished = run(graph(nodes, *edges), types=[Scripted(slow=until_stopped)])

    assert finished.status == "Succeeded"
    assert [finished[name].status for name in ("slow", "later", "j")] == ["Cancelled", "Skipped", "Succeeded"]
    assert finished["slow"].reason == "The junction 'j' went on without it."


def test_wait_n_of_m_is_skipped_once_it_is_out_of_reach():
    junction = node("j", "junction", {"mode": "WAITNOFM", "requiredCount": "2"})

    finished = run(
        graph([trigger(), act("a"), act("b", fail="no"), junction], "start>a>j", "start>b>j"),
        types=[Scripted()],
    )

    assert finished["j"].status == "Skipped"
    assert "Fewer than 2" in finished["j"].reason


@pytest.mark.parametrize("condition", ["start.maybe", {"type": "xor"}, compare("a", "matches", "(")])
def test_an_invalid_condition_met_in_a_run_fails_it_names_the_edge_and_stops_the_rest(condition):
    definition = graph(
        [trigger(), node("a"), node("b"), act("slow")], "start>a", "start>slow", edge("a", "b", condition)
    )

    finished = run(definition, types=[Scripted(slow=until_stopped)])

    assert finished.status == "Failed"
    assert finished.execution.error_message.startswith("Edge 'a-b' (a -> b) has an invalid condition: ")
    assert finished.statuses == {"start": "Succeeded", "a": "Succeeded", "b": "Skipped", "slow": "Cancelled"}


def test_a_comparison_on_a_missing_value_opens_no_edge_even_under_not():
    missing = compare(output_of("start", param="absent"), "==", "x")
    edges = [edge("start", "plain", missing), edge("start", "negated", {"type": "not", "child": missing})]

    finished = run(graph([trigger(), node("plain"), node("negated")], *edges))

    assert (finished["plain"].status, finished["negated"].status) == ("Skipped", "Skipped")
    assert "a value that this run lacks" in finished["negated"].reason


def test_the_longest_chain_of_steps_that_fail_before_they_start_ends():
    finished = run(chain(*(node(f"n{n}", "log", {"message": "{{manual.absent}}"}) for n in range(1999))))

    assert finished.execution.error_message.endswith("(+1998 more failed activities)")


def test_a_type_that_the_worker_lacks_fails_its_step():
    finished = run(chain(node("a", "teleport")), checked=False)

    assert finished["a"].error == "This worker does not have the node type 'teleport'."


@pytest.mark.parametrize("races", [False, True])
def test_random_graphs_end_on_the_real_engine_and_without_races_always_alike(races):
    def jitter(config, step):
        time.sleep(random.random() / 200)
        return Failed("no") if step.node.id in ("n3", "n7") else Done()

    pairs = []
    with driving(with_types(Scripted(**{f"n{number}": jitter for number in range(14)}))):
        for seed in range(30):
            chance = random.Random(seed)
            definition = random_definition(chance, races=races)
            for each in definition["nodes"]:
                if each["data"]["activityType"] == "log":
                    each["data"]["activityType"] = "scripted"
            for each in definition["edges"]:
                each["data"]["condition"] = chance.choice(["", "", f"{each['source']}.success"])
            workflow = publish(definition, checked=False)
            pairs.append((definition, verbs.start(None, workflow), verbs.start(None, workflow)))
        for definition, *executions in pairs:
            first, second = map(finish, executions)
            assert set(first.steps) == {each["id"] for each in definition["nodes"]}
            assert not set(first.statuses.values()) & set(LIVE)
            assert all(
                step.reason for step in first.steps.values() if step.status in ("Skipped", "Cancelled")
            )
            assert races or (first.status, first.statuses) == (second.status, second.statuses)
