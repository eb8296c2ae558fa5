"""Large results take turns and leave memory, and large inputs are stored once. Nothing of either is lost."""

import json
import threading
from datetime import timedelta

import pytest
from django.utils import timezone

from executions import verbs
from executions.activities.contract import Done, Failed
from executions.cluster.inline import driving
from executions.connectors.http import channels
from executions.connectors.http.client import send
from executions.connectors.http.messages import Request
from executions.connectors.spool import Spool
from executions.engine import handing_over
from executions.engine.large import results
from executions.engine.step_state import readable_result, stored_result
from executions.engine.storage import store
from executions.masking import sweeps
from executions.models import Execution, SharedInputs, Step
from executions.retrying import verbs as retrying
from nodepilot.core.redaction import Redactor
from nodepilot.operations import retention
from tests.support.api import Api
from tests.support.definitions import chain, edge, graph, node, trigger
from tests.support.engine import finish, publish, run, set_global, step_reaches, wait_until, with_types
from tests.support.http import HttpServer
from tests.support.scripted import Scripted, act

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgresql]

MIB = 1024 * 1024
SECRET = "correct-horse-battery"
HOSTS = {f"host{number}": "x" * 100 for number in range(700)}


def large(name):
    return Done("x" * 2 * MIB, {"name": name}, {"name": name})


def side_by_side(*nodes):
    return graph([trigger(), *nodes], *(edge("start", each["id"]) for each in nodes))


@pytest.fixture
def counts(monkeypatch):
    """How many large results each commit has held."""
    real, counts = store.write, []

    def write(lease_id, group, *more):
        rows = [row for each in group for row in (*each.steps, *each.steps_with_input)]
        counts.append(sum(len(row["sealed_result"]) > MIB for row in rows))
        return real(lease_id, group, *more)

    monkeypatch.setattr(store, "write", write)
    return counts


def test_large_results_are_committed_one_at_a_time(counts):
    scripted = Scripted(**dict.fromkeys("abc", lambda *_: large("a")))

    assert run(side_by_side(*map(act, "abc")), types=[scripted]).status == "Succeeded"
    assert (max(counts), sum(counts)) == (1, 3)


def test_a_retry_keeps_large_results_whole_and_one_at_a_time(counts):
    body, done = f'{{"price": 1.10, "pad": "{"x" * MIB}"}}', Scripted()
    with HttpServer() as server:
        calls = [node(name, "restApi", {"url": server.on("/", body), "method": "POST"}) for name in "ab"]
        last = act("last", text="{{a.json.price}} {{b.json.price}}")
        definition = graph([trigger(), *calls, last], "start>a", "start>b", "a>last", "b>last")
        failed = run(definition, types=[Scripted(last=lambda *_: Failed("no"))])
        counts.clear()

        with driving(with_types(done)):
            retry = finish(retrying.retry(None, failed.execution, from_failed=True))

    assert (retry.status, done.texts("last"), len(server.requests)) == ("Succeeded", ["1.10 1.10"], 2)
    assert (max(counts), sum(counts), retry["a"].attempt_count) == (1, 2, 0)
    assert len(retry["a"].sealed_result) < 1.5 * MIB


def test_a_wait_for_a_turn_holds_up_no_small_run_and_costs_no_time(monkeypatch):
    real, has_turn, may_go_on = handing_over.prepare, threading.Event(), threading.Event()
    monkeypatch.setattr(
        handing_over, "prepare", lambda *given: has_turn.set() or (may_go_on.wait() and real(*given))
    )
    scripted = Scripted(a=lambda *_: large("a"), b=lambda *_: has_turn.wait() and large("b"))
    workflow = publish(side_by_side(act("a"), act("b", timeoutSeconds=3600)), checked=False)
    later = [timedelta()]

    with driving(with_types(scripted), clock=lambda: timezone.now() + later[0]):
        execution = verbs.start(None, workflow)
        try:
            step_reaches(execution, "b", reason__contains="waits to be stored")
            later[0] = timedelta(hours=2)
            assert finish(verbs.start(None, publish(chain(), "Small"))).status == "Succeeded"
        finally:
            may_go_on.set()
        assert finish(execution).status == "Succeeded"


def test_a_secret_that_is_learned_while_a_large_result_is_prepared_is_masked_in_it(monkeypatch):
    real = handing_over.prepare

    def prepare_then_learn(state, *given):
        prepared = real(state, *given)
        state.secrets.family.redactor.add([SECRET])
        return prepared

    monkeypatch.setattr(handing_over, "prepare", prepare_then_learn)

    finished = run(chain(act("a")), types=[Scripted(a=lambda *_: Done(SECRET + " x" * MIB))])

    assert finished["a"].output.startswith("*** x x")


def test_a_commit_that_runs_out_of_time_leaves_large_results_to_the_heartbeat(monkeypatch):
    monkeypatch.setattr(sweeps, "SECONDS_AT_ONCE", 0)
    scripted = Scripted(
        **dict.fromkeys("abc", lambda *_: Done(SECRET + " " * MIB)),
        last=lambda config, step: step.hide(SECRET) or Done(),
    )
    rows = Step.objects.filter(node_id__in=list("abc"))

    def are_masked():
        return [SECRET not in readable_result(row, Redactor()).output for row in rows.all()]

    run(chain(*map(act, "abc"), act("last")), types=[scripted])

    assert not rows.filter(output__contains=SECRET).exists()
    assert not all(are_masked())
    sweeps.carry_on()
    assert all(are_masked())


@pytest.mark.parametrize("is_parked", [pytest.param(False, marks=pytest.mark.full), True])
def test_a_result_that_left_memory_is_read_again_only_by_who_needs_it(is_parked, monkeypatch):
    monkeypatch.setattr(results, "_MOST_CACHED", 0)
    # A driver that is idle for some seconds would.
    monkeypatch.setattr(results.ResultCache, "clear", lambda cache: None)
    real, read = results.ResultCache._read, []
    monkeypatch.setattr(
        results.ResultCache, "_read", lambda cache, place: read.append(place.position) or real(cache, place)
    )
    scripted = Scripted(**{name: lambda *_, name=name: large(name) for name in "abc"})
    body = graph([act("inner", text="{{a.json.name}} {{a.param.name}}")])
    pause = [node("pause", "delay", {"seconds": 3600})] * is_parked
    loop = node("loop", "forEach", {"items": [1, 2], "inline": body})
    steps = [*map(act, "abc"), act("effect"), *pause, act("own", text="{{a.json.name}}"), loop]
    later = [timedelta()]

    with driving(with_types(scripted), clock=lambda: timezone.now() + later[0]):
        execution = verbs.start(None, publish(chain(*steps), checked=False))
        if is_parked:
            wait_until(Execution.objects.filter(owner=None, epoch=1).exists)
            later[0] = timedelta(hours=2)
        assert finish(execution).status == "Succeeded"

    assert (scripted.texts("own"), scripted.texts("inner"), read) == (["a"], ["a a", "a a"], [1])


@pytest.mark.parametrize("ending", ["Succeeded", "Cancelled"])
def test_a_template_that_waits_for_a_large_result_holds_up_no_other_run(ending, monkeypatch):
    real, reads, may_go_on = results.ResultCache.get, threading.Event(), threading.Event()
    monkeypatch.setattr(
        results.ResultCache, "get", lambda *given: reads.set() or (may_go_on.wait() and real(*given))
    )
    scripted = Scripted(a=lambda *_: large("a"))
    workflow = publish(chain(act("a"), act("effect"), act("read", text="{{a.json.name}}")), checked=False)

    with driving(with_types(scripted)):
        execution = verbs.start(None, workflow)
        try:
            wait_until(reads.is_set)
            assert finish(verbs.start(None, publish(chain(), "Small"))).status == "Succeeded"
            if ending == "Cancelled":
                verbs.cancel(None, execution)
                finish(execution)
        finally:
            may_go_on.set()
        assert finish(execution).status == ending

    assert scripted.texts("read") == ["a"] * (ending == "Succeeded")


def test_a_secret_in_a_large_result_stays_masked_in_items_when_its_global_has_changed():
    set_global("pin", SECRET, secret=True)
    scripted = Scripted(
        a=lambda *_: large(SECRET),
        change=lambda config, step: step.query(lambda: set_global("pin", "another", secret=True)) or Done(),
    )
    loop = node("loop", "forEach", {"items": [1], "inline": graph([act("inner", text="{{a.json.name}}")])})

    run(chain(act("a"), act("change"), loop), types=[scripted])

    assert (scripted.texts("inner"), Step.objects.get(node_id="inner").output) == ([SECRET], "***")


def test_a_connection_is_put_back_before_its_answer_waits_for_a_turn(monkeypatch):
    monkeypatch.setattr(channels, "_idle", idle := [])
    seen = {}
    with HttpServer() as server:
        request = Request("GET", server.on("/", "four"))
        send(request, seconds=60, most_bytes=4, make_room=lambda size: seen.update({size: len(idle)}))
    idle.pop().close()

    assert seen[4] == 1


def test_a_large_answer_is_stored_once_and_keeps_every_digit():
    body = f'{{"price": 1.10, "pad": "{"x" * MIB}"}}'
    with HttpServer() as server:
        finished = run(chain(node("get", "restApi", {"url": server.on("/", body)})))

    result = stored_result(finished["get"], set())
    assert (result.output, str(result.data["price"])) == (f"HTTP 200 OK\n{body}", "1.10")
    assert len(finished["get"].sealed_result) < 1.5 * MIB


def test_a_spool_gives_back_what_it_keeps_encrypted():
    spool = Spool()
    for _ in range(30):
        spool.write(SECRET.encode() * 1000)

    assert spool.read() == SECRET.encode() * 30_000
    spool._file._file.seek(0)
    assert SECRET.encode() not in spool._file._file.read()
    spool.close()


def sharing(**config):
    return node("loop", "forEach", {"items": [1, 2, 3], "parameters": {"hosts": "{{a.json}}"}, **config})


def child_that(*steps):
    parameters = [{"name": "hosts", "type": "json"}, {"name": "item", "type": "number"}]
    publish(chain(node("start", "manualTrigger", {"parameters": parameters}), *steps), "Child", checked=False)


def test_a_large_input_of_all_items_is_stored_once_and_read_whole(make_user):
    set_global("pin", SECRET, secret=True)
    child_that(
        node("pause", "delay", {"seconds": 0}),
        act("read", text="{{manual.hosts.own}} {{start.param.hosts.own}}"),
    )
    scripted = Scripted(a=lambda *_: Done(data=HOSTS | {"own": SECRET}))

    finished = run(chain(act("a"), sharing(childWorkflowNameOrId="Child")), types=[scripted])

    assert (finished.status, scripted.texts("read")) == ("Succeeded", [f"{SECRET} {SECRET}"] * 3)
    assert SECRET not in SharedInputs.objects.get().inputs_json
    children = Execution.objects.filter(parent__isnull=False)
    stored = [*children.values(), *Step.objects.filter(execution__in=children).values()]
    assert max(len(str(row)) for row in stored) < 30_000
    api, first = Api(make_user("Admin")), children.get(item_index=0)
    shown = json.loads(api.get(f"/executions/{first.pk}").json()["inputParametersJson"])
    assert (shown["item"], json.loads(shown["hosts"])) == ("1", HOSTS | {"own": "***"})
    assert len(api.get("/executions?search=host699").json()["items"]) == 3


def test_a_secret_that_is_learned_later_is_masked_in_shared_inputs():
    scripted = Scripted(
        a=lambda *_: Done(data=HOSTS | {"own": SECRET}),
        last=lambda config, step: step.hide(SECRET) or Done(),
    )

    child_that(act("inner"))

    run(chain(act("a"), sharing(childWorkflowNameOrId="Child"), act("last")), types=[scripted])

    assert json.loads(SharedInputs.objects.get().inputs_json)["hosts"]["own"] == "***"
    for row in Step.objects.filter(execution__parent__isnull=False, type="manualTrigger"):
        assert len(row.sealed_result) < 1000
        assert stored_result(row, secrets := set()).params["hosts"]["own"] in secrets


@pytest.mark.parametrize("from_failed", [False, True])
def test_a_retry_of_one_item_has_the_shared_inputs_which_go_with_their_last_run(from_failed):
    child_that(act("read", text="{{start.param.hosts.own}}"))
    scripted = Scripted(a=lambda *_: Done(data=HOSTS | {"own": "mine"}), read=lambda *_: 1 / 0)
    run(chain(act("a"), sharing(childWorkflowNameOrId="Child")), types=[scripted])
    failed = Execution.objects.get(item_index=0)
    Step.objects.update(in_doubt=False)
    again = Scripted()

    with driving(with_types(again)):
        retry = retrying.retry(None, failed, from_failed=from_failed)
        assert (finish(retry).status, again.texts("read")) == ("Succeeded", ["mine"])

    SharedInputs.objects.update(stored_at=timezone.now() - timedelta(days=1))
    assert retention.prune()["shared inputs"] == 0
    Execution.objects.all().delete()
    assert retention.prune()["shared inputs"] == 1


def test_a_loop_starts_no_more_items_once_their_results_pass_the_limit(settings):
    settings.NODEPILOT_RESULT_LIMIT_BYTES = MIB // 4
    body = graph([act("a"), node("give", "returnData", {"data": {"text": "{{a.output}}"}})], "a>give")
    scripted = Scripted(a=lambda *_: Done("x" * 100_000))

    finished = run(
        chain(node("loop", "forEach", {"items": list(range(50)), "inline": body})), types=[scripted]
    )

    assert len(scripted.calls) == 3
    assert "0.25 MiB" in finished["loop"].error
    assert "3 of 50 items have run" in finished["loop"].error


def test_a_loop_whose_items_alone_pass_the_limit_starts_none(settings):
    settings.NODEPILOT_RESULT_LIMIT_BYTES = 10_000

    finished = run(chain(node("loop", "forEach", {"items": list(range(200)), "inline": graph([node("a")])})))

    assert "No item was started" in finished["loop"].error
    assert Execution.objects.count() == 1
