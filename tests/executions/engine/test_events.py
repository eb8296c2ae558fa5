"""Steps that wait for an event, and the verb that delivers one."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from executions import verbs
from executions.activities.contract import Done, Failed, Wait
from executions.cluster.inline import driving
from executions.models import Event, Execution, Signal, Step
from executions.rehearsals.rehearsing import rehearse
from nodepilot.core.errors import Conflict, NotFound, Refusal
from nodepilot.core.models import AuditEntry, User
from tests.support.api import stored_run, stored_workflow
from tests.support.definitions import chain
from tests.support.engine import finish, publish, read, set_global, step_reaches, wait_until, with_types
from tests.support.scripted import Clock, Scripted, act
from workflows.definition.catalog import catalog
from workflows.definition.values import MISSING, to_text

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgresql]

ASKING = "Asking."


def ask(config, step):
    if step.state is None:
        return Wait(ASKING, "asked", step.now + timedelta(hours=1), event=config.text or "answer")
    return Failed("No answer.") if step.event is MISSING else Done(to_text(step.event), data=step.event)


def hold(gate):
    return lambda *_: gate.wait(60) and Done()


def start(*nodes):
    return verbs.start(None, publish(chain(*nodes), checked=False))


def parked(run, node_id="a"):
    step_reaches(run, node_id, reason=ASKING)
    wait_until(Execution.objects.filter(pk=run.pk, owner=None).exists)


def test_an_event_wakes_a_parked_run_once_and_is_audited():
    gate = threading.Event()
    scripted = Scripted(a=ask, b=hold(gate))
    run = start(act("a"), act("b", text="{{a.json.n}}"))

    with driving(with_types(scripted)):
        parked(run)
        verbs.deliver_event(None, run, "answer", {"n": 7})
        step_reaches(run, "a", status="Succeeded")
        with pytest.raises(Conflict, match="delivered already"):
            verbs.deliver_event(None, run, "answer", {"n": 8})
        gate.set()
        assert finish(run).status == "Succeeded"

    assert scripted.calls == [("a", ""), ("a", ""), ("b", "7")]
    assert [each.detail for each in AuditEntry.objects.filter(action="run.event")] == [
        f"run {run.pk}: answer"
    ]
    assert not Signal.objects.exists()
    assert Event.objects.get().sealed_payload == ""


def test_an_event_that_comes_in_time_while_no_worker_runs_counts_however_late_one_returns():
    clock, types = Clock(), with_types(Scripted(a=ask))
    run = start(act("a"))
    with driving(types):
        parked(run)

    verbs.deliver_event(None, run, "answer")
    clock.skip(7200)

    with driving(types, clock):
        assert finish(run).status == "Succeeded"


def test_events_that_come_before_their_waits_are_kept_across_a_restart():
    types = with_types(Scripted(a=ask, b=ask, c=ask))
    run = start(act("a", text="one"), act("b", text="two"), act("c", text="three"))
    verbs.deliver_event(None, run, "three", "third")
    verbs.deliver_event(None, run, "one", "first")
    with driving(types):
        parked(run, "b")
    assert not Signal.objects.exists()

    verbs.deliver_event(None, run, "two", "second")

    with driving(types):
        ended = finish(run)
    assert [ended[each].output for each in "abc"] == ["first", "second", "third"]


def test_an_event_that_comes_just_before_the_wait_is_stored_wakes_only_that_wait():
    seen = []

    def answered_at_once(config, step):
        seen.append(step.event)
        if step.state is None:
            step.query(lambda: verbs.deliver_event(None, run, "answer", "quick"))
            return ask(config, step)
        return Wait("Resting.", "rests", step.now + timedelta(hours=1))

    run = start(act("a"))
    with driving(with_types(Scripted(a=answered_at_once))):
        step_reaches(run, "a", reason="Resting.")
        wait_until(lambda: not Signal.objects.exists())

    assert seen == [MISSING, "quick"]


def test_an_event_is_given_again_if_its_worker_stops_before_the_step_has_ended():
    entered = threading.Event()

    def interrupted(config, step):
        if step.state and not entered.is_set():
            entered.set()
            with step.queued("Busy."):
                step.stop.wait()
            step.stop.check()
        return ask(config, step)

    scripted = Scripted(a=interrupted)
    scripted.announces_effect = True
    run = start(act("a"))
    verbs.deliver_event(None, run, "answer", "kept")
    with driving(with_types(scripted)):
        assert entered.wait(60)
    assert read(run).status == "Running"

    with driving(with_types(scripted)):
        assert finish(run)["a"].output == "kept"


@pytest.mark.parametrize(
    ("limit", "error"), [({}, "No answer."), ({"timeoutSeconds": 60}, "Timed out after 60 seconds.")]
)
def test_a_wait_times_out_and_a_late_event_is_refused(limit, error):
    clock, gate = Clock(), threading.Event()
    run = start(act("a", onError="tolerate", **limit), act("b"))

    with driving(with_types(Scripted(a=ask, b=hold(gate))), clock):
        parked(run)
        clock.skip(120 if limit else 7200)
        assert step_reaches(run, "a", status="Failed").error == error
        with pytest.raises(Conflict, match="the wait for it is over"):
            verbs.deliver_event(None, run, "answer")
        gate.set()
        finish(run)


def test_a_late_event_is_refused_also_before_a_worker_has_seen_the_timeout():
    run = start(act("a"))
    with driving(with_types(Scripted(a=ask))):
        step_reaches(run, "a", reason=ASKING)
    assert Event.objects.filter(until=read(run)["a"].wake_at).update(until=timezone.now())

    with pytest.raises(Conflict, match="the wait for it is over"):
        verbs.deliver_event(None, run, "answer")


def test_the_payload_is_sealed_and_its_secrets_are_masked_but_reach_later_steps():
    set_global("key", "global-hunter2", secret=True)
    scripted = Scripted(a=ask)
    run = start(act("a"), act("b", text="{{a.json.password}} {{a.json.note}}"))

    verbs.deliver_event(None, run, "answer", {"password": "sent-hunter2", "note": "global-hunter2"})
    waiting = [list(model.objects.values()) for model in (Event, Signal, AuditEntry)]
    with driving(with_types(scripted)):
        finish(run)

    assert scripted.texts("b") == ["sent-hunter2 global-hunter2"]
    assert "hunter2" not in str([waiting, list(Step.objects.values())])


@pytest.mark.parametrize("is_parallel", [False, True])
def test_a_second_wait_for_one_name_fails_and_the_first_gets_the_event(is_parallel):
    definition = chain(act("a"), act("b"))
    if is_parallel:
        definition["edges"][1]["source"] = definition["edges"][0]["source"]
    run = verbs.start(None, publish(definition, checked=False))

    with driving(with_types(Scripted(a=ask, b=ask))):
        wait_until(run.steps.filter(**{"status": "Failed"} if is_parallel else {"reason": ASKING}).exists)
        verbs.deliver_event(None, run, "answer", "yes")
        ended = finish(run)

    assert {ended[each].output or ended[each].error for each in "ab"} == {
        "yes",
        "Another wait of this run has used the event 'answer'.",
    }


def test_of_many_deliveries_at_once_one_is_accepted():
    run = stored_run(stored_workflow(), "Running")

    def deliver(number):
        try:
            verbs.deliver_event(None, run, "answer", number)
        except Conflict:
            return False
        finally:
            connection.close()
        return True

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(deliver, range(4))) == 1
    assert Signal.objects.count() == 1


def test_what_is_refused_leaves_nothing():
    workflow = stored_workflow()
    live, ended = stored_run(workflow, "Running"), stored_run(workflow)
    deep = []
    for _ in range(300):
        deep = [deep]

    with pytest.raises(NotFound):
        verbs.deliver_event(User.objects.create_user("stranger"), live, "answer")
    with pytest.raises(Conflict, match="The run has ended"):
        verbs.deliver_event(None, ended, "answer")
    with pytest.raises(Refusal, match="nested beyond"):
        verbs.deliver_event(None, live, "answer", deep)
    for name in ("", "x" * 201, "a\0b"):
        with pytest.raises(Refusal, match="printable"):
            verbs.deliver_event(None, live, name)

    assert not Event.objects.exists()
    assert not AuditEntry.objects.filter(action="run.event").exists()


def test_in_a_rehearsal_a_wait_without_a_time_ends_without_its_event(monkeypatch):
    scripted = Scripted(a=lambda config, step: ask(config, step) if step.state else Wait("", 1, event="e"))
    scripted.category = "logic"
    monkeypatch.setitem(catalog, scripted.name, scripted)

    report = rehearse("Test", publish(chain(act("a"))).latest.graph)

    assert "No answer." in str(report)
    assert not Event.objects.exists()


def test_a_signal_of_an_unknown_kind_is_dropped_and_the_run_goes_on(caplog):
    run = start(act("a"))
    Signal.objects.create(execution=run, kind="from_the_future")

    with driving(with_types(Scripted(a=ask))):
        wait_until(lambda: not Signal.objects.exists())
        verbs.deliver_event(None, run, "answer")
        assert finish(run).status == "Succeeded"

    assert "unknown kind 'from_the_future'" in caplog.text
