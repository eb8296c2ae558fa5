"""Effects that happen at most once per key."""

import json
import threading
from decimal import Decimal

import pytest
from django.db import transaction
from django.urls import reverse

from executions import verbs
from executions.activities.contract import Activity, Done, Failed, Failure
from executions.cluster.inline import driving
from executions.engine.storage import lifecycle
from executions.models import DriverLease, Execution, OnceKey
from tests.support.admin import find, form_values, signed_in, text_of
from tests.support.definitions import chain, graph, node, trigger
from tests.support.engine import finish, publish, run, set_global, step_reaches, wait_until, with_types
from tests.support.http import Answer, HttpServer
from tests.support.scripted import Scripted, act, until_stopped
from workflows.definition.config import NodeConfig
from workflows.definition.validation import validate
from workflows.definition.values import parse

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgresql]

LOOKUP = {"activityType": "search", "config": {"text": "{{manual.id}}"}}
SERVER_ERROR = Failed("HTTP 500", in_doubt=True)
CREATED = Done("made", {"p": "1"}, {"id": 7})


class Search(Activity):
    name = "search"

    class Config(NodeConfig):
        text: str = ""

    def __init__(self, *answers):
        self.answers, self.asked = iter(answers), []

    def reads_only(self, config):
        return True

    def run(self, config, step):
        self.asked.append(config.text)
        return next(self.answers)


def effect(*outcomes):
    """Each is an outcome or a behaviour, for one call."""
    left = iter(outcomes)
    return Scripted(make=lambda *given: each(*given) if callable(each := next(left)) else each)


def workflow_with(lookup=None, **config):
    make = act("make", once={"key": "task-{{manual.id}}", "lookup": lookup}, **config)
    return publish(chain(make, node("end", "returnData", {"data": {"got": "{{make.json}}"}})), checked=False)


def start(workflow, id="1"):
    return verbs.start(None, workflow, {"id": id})


def states():
    return list(OnceKey.objects.values_list("state", "holder"))


def test_a_later_step_with_the_same_key_gets_the_recorded_result_even_after_the_runs_are_gone():
    scripted, workflow = effect(CREATED, Done("other", data=8)), workflow_with()
    with driving(with_types(scripted)):
        finish(start(workflow))
        Execution.objects.all().delete()
        again, other = finish(start(workflow)), finish(start(workflow, "2"))

    assert (again["make"].output, again["make"].params, again.returned) == (
        "made",
        {"p": "1"},
        {"got": {"id": 7}},
    )
    assert again["make"].reason.startswith("Not repeated")
    assert (other.returned, len(scripted.calls)) == ({"got": 8}, 2)


def test_a_key_with_an_empty_value_fails_unless_that_is_allowed():
    scripted = Scripted()
    steps = act("a", once={"key": 'k-{{manual.id ?? ""}}'}), act("b", once={"key": "k-{{manual.id}}"})

    finished = run(chain(*steps), {"id": None}, types=[scripted])

    assert finished["b"].error.startswith("config.once.key: {{manual.id}} is empty")
    assert (finished["a"].status, len(scripted.calls)) == ("Succeeded", 1)


def test_keys_belong_to_one_node_of_one_workflow():
    scripted, once = Scripted(), {"key": "same"}
    for _ in range(2):
        run(chain(act("a", once=once), act("b", once=once)), types=[scripted])

    assert len(scripted.calls) == OnceKey.objects.count() == 4


def test_concurrent_steps_wait_for_the_one_that_holds_the_key():
    gate = threading.Event()
    scripted, workflow = effect(lambda *_: gate.wait() and CREATED), workflow_with()
    with driving(with_types(scripted)), driving(with_types(scripted)):
        first = start(workflow)
        step_reaches(first, "make", in_doubt=True)
        others = [start(workflow) for _ in range(5)]
        for each in others:
            step_reaches(each, "make", reason=f"Run {first.pk} holds the key 'task-1'.")
        gate.set()
        finished = [finish(each) for each in (first, *others)]

    assert {(each["make"].output, each["make"].attempt_count) for each in finished} == {("made", 1)}
    assert len(scripted.calls) == 1


def test_a_definite_failure_frees_the_key_for_the_retry_and_for_the_next_run():
    scripted = effect(Failed("400"), Failed("400"), CREATED)
    workflow = workflow_with(retry={"maxAttempts": 2, "initialDelayMs": 0})
    with driving(with_types(scripted)):
        assert (finish(start(workflow)).status, states()) == ("Failed", [])
        assert (finish(start(workflow)).status, states()) == ("Succeeded", [("done", None)])


@pytest.mark.parametrize(
    ("first", "config"),
    [(SERVER_ERROR, {}), (Failed("lost", Failure.UNKNOWN), {}), (until_stopped, {"timeoutSeconds": 1})],
    ids=["5xx", "connection lost", "timeout"],
)
def test_without_a_lookup_an_unknown_outcome_is_never_tried_again(first, config):
    scripted = effect(first)
    workflow = workflow_with(retry={"maxAttempts": 3, "initialDelayMs": 0, "onUnknown": True}, **config)
    with driving(with_types(scripted)):
        finished = [finish(start(workflow)) for _ in range(2)]

    assert all("Once-keys page" in each["make"].error for each in finished)
    assert (len(scripted.calls), states()) == (1, [("unknown", None)])


def test_after_an_unknown_outcome_the_lookup_adopts_the_object_at_once():
    scripted, search = effect(SERVER_ERROR), Search(Done(data={"tasks": [{"id": 7}]}))
    with driving(with_types(scripted, search)):
        finished = finish(start(workflow_with(LOOKUP | {"path": "$.tasks[0]"})))

    assert (finished.returned, search.asked, states()) == ({"got": {"id": 7}}, ["1"], [("done", None)])
    assert finished["make"].reason.startswith("Adopted")


@pytest.mark.parametrize(
    "nothing",
    [
        Done(data=[]),
        Done(""),
        Done("False", {"exists": "false"}),
        Failed("gone", params={"statusCode": "404"}),
    ],
)
def test_when_the_lookup_finds_nothing_the_next_attempt_looks_again_and_then_sends(nothing):
    scripted, search = effect(SERVER_ERROR, CREATED), Search(nothing, nothing)
    with driving(with_types(scripted, search)):
        step = finish(start(workflow_with(LOOKUP, retry={"maxAttempts": 2, "initialDelayMs": 0})))["make"]

    assert (step.status, step.attempt_count, len(search.asked)) == ("Succeeded", 2, 2)
    assert json.loads(step.failed_attempts_json)[0]["error"] == "HTTP 500 The lookup found nothing."


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (Failed("down"), "lookup failed: down"),
        (Done(data={"tasks": []}), "lookup.path"),
        (Done(data=[{"count": 0}]), "only zeros"),
        (Done(data={"found": False, "task": None}), "only zeros"),
    ],
)
def test_a_lookup_without_a_clear_answer_leaves_the_key_unknown(answer, says):
    scripted, workflow = effect(SERVER_ERROR), workflow_with(LOOKUP)
    with driving(with_types(scripted, Search(answer, answer))):
        finished = [finish(start(workflow)) for _ in range(2)]

    assert all(says in each["make"].error for each in finished)
    assert (len(scripted.calls), states()) == (1, [("unknown", None)])


@pytest.mark.parametrize(
    ("lookup", "answers", "calls", "state"),
    [(LOOKUP, [CREATED], 1, "done"), (LOOKUP, [Done(data=[])], 2, "done"), (None, [], 1, "unknown")],
)
def test_a_driver_lost_in_mid_effect_is_followed_by_the_lookup(lookup, answers, calls, state):
    scripted = effect(until_stopped, CREATED)
    types = with_types(scripted, Search(*answers))
    with driving(types):
        execution = start(workflow_with(lookup))
        step_reaches(execution, "make", in_doubt=True)
        with transaction.atomic():
            lifecycle.reap(DriverLease.objects.all())
        with driving(types):
            finish(execution)

    assert (len(scripted.calls), states()) == (calls, [(state, None)])


@pytest.mark.parametrize("has_driver", [True, False])
def test_cancelling_in_mid_effect_leaves_the_key_unknown(has_driver):
    with driving(with_types(effect(until_stopped))):
        execution = start(workflow_with())
        step_reaches(execution, "make", in_doubt=True)
        with transaction.atomic():
            if not has_driver:
                lifecycle.reap(DriverLease.objects.all())
            verbs.cancel(None, execution)
        finish(execution)

    assert states() == [("unknown", None)]


@pytest.mark.parametrize(
    ("decision", "status", "returned", "calls"),
    [
        ("adopt", "Succeeded", {"got": {"id": 42}}, 1),
        ("runAgain", "Succeeded", {"got": {"id": 7}}, 2),
        ("skip", "Skipped", None, 1),
    ],
)
def test_a_person_decides_about_an_unknown_key(make_user, decision, status, returned, calls):
    scripted, workflow = effect(SERVER_ERROR, CREATED), workflow_with()
    client = signed_in(make_user("Operator"))
    with driving(with_types(scripted)):
        finish(start(workflow, "<b>"))
        assert "task-<b>" in text_of(client.get(reverse("admin:executions_oncekey_changelist")))
        page = reverse("admin:executions_oncekey_change", args=[OnceKey.objects.get().pk])
        assert "HTTP 500" in text_of(client.get(page))
        assert client.post(page, {"decision": decision, "result": '{"id": 42}'}).status_code == 302
        finished = finish(start(workflow, "<b>"))

    assert (finished["make"].status, finished.returned, len(scripted.calls)) == (status, returned, calls)


def test_failed_runs_link_to_their_key_and_an_adopted_result_can_be_corrected(make_user):
    client, viewer, workflow = (
        signed_in(make_user("Operator")),
        signed_in(make_user("Viewer")),
        workflow_with(),
    )

    def links(client, run):
        page = client.get(reverse("admin:executions_execution_change", args=[run.execution.pk]))
        return find(page, "//*[@id='once-keys']//a/@href")

    with driving(with_types(effect(SERVER_ERROR, SERVER_ERROR))):
        tried, stopped, _ = (finish(start(workflow, id)) for id in ("1", "1", "12"))
        url = reverse("admin:executions_oncekey_change", args=[OnceKey.objects.get(key="task-1").pk])
        assert (links(client, tried), links(client, stopped), links(viewer, tried)) == ([url], [url], [])

        assert "Enter what the step gave" in text_of(client.post(url, {"decision": "adopt", "result": " "}))
        assert client.post(url, {"decision": "adopt", "has_no_result": "on"}).status_code == 302
        assert "Correct the result" in text_of(client.get(url))
        client.post(url, {"decision": "adopt", "result": '{"id": 42}'})

        assert finish(start(workflow)).returned == {"got": {"id": 42}}


def test_a_run_links_to_a_key_in_a_loop_within_a_loop(make_user):
    make = act("make", once={"key": "task"})
    inner = node("inner", "forEach", {"items": "a", "inline": graph([make])})
    outer = node("outer", "forEach", {"items": "a", "inline": graph([inner])})
    with driving(with_types(effect(SERVER_ERROR))):
        failed = finish(start(publish(chain(outer), checked=False))).execution

    client = signed_in(make_user("Operator"))
    page = client.get(reverse("admin:executions_execution_change", args=[failed.pk]))
    assert find(page, "//*[@id='once-keys']//a/@href") == [
        reverse("admin:executions_oncekey_change", args=[OnceKey.objects.get().pk])
    ]


def test_a_secret_in_a_key_or_a_result_is_not_stored_in_the_clear():
    set_global("key", "hunter2-hunter2", secret=True)

    run(chain(act("a", text="{{globals.key}}", once={"key": "{{globals.key}}"})), types=[Scripted()])

    assert "hunter2" not in str(list(OnceKey.objects.values()))


def test_a_key_that_expands_to_nothing_fails_the_step():
    step = run(chain(node("a", "log", {"message": "m", "once": {"key": "{{manual.id}}"}})), {"id": ""})["a"]

    assert "config.once.key: must not be empty" in step.error


@pytest.mark.parametrize(
    ("lookup", "field"),
    [
        ({"activityType": "runScript", "config": {"script": "1"}}, "config.once.lookup"),
        ({"activityType": "jsonQuery", "config": {"content": "1"}}, "config.once.lookup.config.jsonPath"),
        ({"activityType": "nothing"}, "config.once.lookup.activityType"),
    ],
)
def test_a_lookup_that_writes_or_is_invalid_blocks_publishing(lookup, field):
    report = validate(chain(node("a", "log", {"message": "m", "once": {"key": "k", "lookup": lookup}})))

    assert [problem.field for problem in report.errors] == [field]


@pytest.mark.parametrize(
    ("asks", "answer", "state"),
    [({"method": "HEAD"}, Answer(), "done"), ({"acceptStatus": "4xx"}, Answer(403, "Log on"), "unknown")],
)
def test_an_http_lookup_is_judged_by_its_status(asks, answer, state):
    with HttpServer() as server, driving(with_types(effect(SERVER_ERROR))):
        lookup = {"activityType": "restApi", "config": {"url": server.on("/task", answer), **asks}}
        finish(start(workflow_with(lookup)))

    assert states() == [(state, None)]


@pytest.mark.parametrize(("frees", "left"), [(False, ["call", "loop", "script"]), (True, [])])
def test_a_script_loop_or_child_run_that_fails_after_it_began_leaves_its_key_unknown(frees, left):
    once, body = {"once": {"key": "k", "freeOnFailure": frees}}, act("make", fail="no")
    publish(chain(body), "Child", checked=False)
    steps = [
        node("script", "runScript", {"script": "throw 'halfway'", **once}),
        node("loop", "forEach", {"items": "a", "inline": graph([body]), **once}),
        node("call", "startWorkflow", {"workflowNameOrId": "Child", **once}),
        node("never-began", "startWorkflow", {"workflowNameOrId": "Absent", **once}),
    ]

    finished = run(graph([trigger(), *steps], *(f"start>{each['id']}" for each in steps)), types=[Scripted()])

    assert {finished[each["id"]].status for each in steps} == {"Failed"}
    assert sorted(OnceKey.objects.values_list("node_id", "state")) == [(each, "unknown") for each in left]


def test_a_recorded_result_is_exact_and_keeps_its_items():
    exact = [Decimal("12345678901234567.89"), 2**70, False, None]
    make = act("make", once={"key": "k"})
    end = node("end", "returnData", {"data": {"p": "{{make.param.p}}", "items": "{{make.items}}"}})
    workflow = publish(chain(make, end), checked=False)
    with driving(with_types(effect(Done(params={"p": exact}, items=exact)))):
        finish(start(workflow))
        again = finish(start(workflow))

    assert parse(again.execution.return_json) == {"p": exact, "items": exact}


def test_a_step_that_is_cancelled_after_it_sent_is_flagged_as_in_doubt():
    def sent(config, step):
        step.stop.wait()
        return Failed("It had been sent.", in_doubt=True)

    with driving(with_types(scripted := Scripted(make=sent))):
        execution = start(publish(chain(act("make")), checked=False))
        wait_until(lambda: scripted.calls)
        verbs.cancel(None, execution)
        step = finish(execution)["make"]

    assert (step.status, step.in_doubt) == ("Cancelled", True)


def test_a_mistyped_result_and_a_decision_from_a_stale_page_are_refused(make_user):
    client, workflow = signed_in(make_user("Admin")), workflow_with(LOOKUP)
    with driving(with_types(effect(SERVER_ERROR), Search(Failed("down"), CREATED))):
        finish(start(workflow))
        url = reverse("admin:executions_oncekey_change", args=[OnceKey.objects.get().pk])
        opened = form_values(client.get(url))
        mistyped = client.post(url, opened | {"decision": "adopt", "result": "{id: 7}"})
        finish(start(workflow))

    stale = client.post(url, opened | {"decision": "runAgain"})

    assert "is not valid JSON" in text_of(mistyped)
    assert "has changed since you opened" in text_of(stale)
    assert "Only a key whose outcome" in text_of(client.post(url, {"decision": "adopt", "result": "1"}))
    assert states() == [("done", None)]
