"""A driver that no longer owns a run can change nothing, and its writes can be repeated."""

import itertools
import threading

import pytest
from django.db import OperationalError, transaction
from django.db.models import F
from django.utils import timezone

from executions import verbs
from executions.activities.contract import Done
from executions.cluster.inline import driving
from executions.engine.storage import claiming, lifecycle, store
from executions.models import DriverLease, Execution
from tests.support.definitions import chain, graph, node
from tests.support.engine import finish, publish, read, run, step_reaches, wait_until, with_types
from tests.support.scripted import Scripted, act

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgresql]


@pytest.mark.parametrize("loss", ["reaped", "claimed anew"])
def test_a_result_that_arrives_after_the_run_was_taken_away_is_dropped(loss):
    release = threading.Event()
    scripted = Scripted(a=lambda *_: release.wait() and Done("late"))
    execution = verbs.start(None, publish(chain(act("a"), act("b")), checked=False))

    with driving(with_types(scripted)):
        wait_until(lambda: scripted.calls)
        if loss == "reaped":
            with transaction.atomic():
                Execution.objects.update(cluster="elsewhere")
                assert lifecycle.reap(DriverLease.objects.all()) == 1
        else:
            Execution.objects.update(epoch=F("epoch") + 1)
        release.set()

    assert read(execution).statuses == {"start": "Succeeded", "a": "Running", "b": "Pending"}
    assert scripted.texts("b") == []


def test_an_expired_lease_that_nobody_reaped_is_simply_renewed():
    release = threading.Event()
    execution = verbs.start(None, publish(chain(act("a"), act("b")), checked=False))

    with driving(with_types(Scripted(a=lambda *_: release.wait() and Done()))):
        step_reaches(execution, "a", in_doubt=True)
        DriverLease.objects.update(expires_at=timezone.now().replace(year=2001))
        release.set()
        assert finish(execution).status == "Succeeded"


BODY = {"inline": graph([act("work", text="{{manual.item}}")])}


@pytest.mark.parametrize("body", [{"childWorkflowNameOrId": "Child"}, BODY], ids=["workflow", "inline"])
def test_every_commit_may_be_repeated_after_its_answer_was_lost(monkeypatch, body):
    real_write, answered = store.write, set()

    def write_then_lose_the_connection(lease_id, group, *more):
        refused = real_write(lease_id, group, *more)
        if not answered.issuperset(group):
            answered.update(group)
            raise OperationalError("connection lost")
        return refused

    monkeypatch.setattr(store, "write", write_then_lose_the_connection)
    publish(chain(act("work", text="{{manual.item}}")), "Child", checked=False)
    scripted = Scripted()

    finished = run(
        chain(node("loop", "forEach", body | {"items": "a\nb\nc"})),
        types=[scripted],
    )

    assert finished.status == "Succeeded"
    assert scripted.texts("work") == ["a", "b", "c"]


def test_a_run_that_was_claimed_just_before_an_outage_is_not_forgotten(monkeypatch):
    real_load = claiming.load

    def fail_once(run_ids):
        monkeypatch.setattr(claiming, "load", real_load)
        raise OperationalError("connection lost")

    monkeypatch.setattr(claiming, "load", fail_once)

    assert run(chain(node("a"))).status == "Succeeded"


@pytest.mark.parametrize("failing", ["load", "read_messages"])
def test_items_and_their_ends_survive_an_outage_right_after_their_commit(monkeypatch, failing):
    real, calls, scripted = getattr(claiming, failing), itertools.count(), Scripted()

    def fail_every_other_time(ids):
        if next(calls) % 2:
            raise OperationalError("connection lost")
        return real(ids)

    monkeypatch.setattr(claiming, failing, fail_every_other_time)

    finished = run(chain(node("loop", "forEach", BODY | {"items": "a\nb\nc"})), types=[scripted])

    assert (finished.status, scripted.texts("work")) == ("Succeeded", ["a", "b", "c"])


def test_two_drivers_share_the_work_and_no_step_runs_twice():
    scripted = Scripted()
    workflow = publish(chain(act("a", text="{{run.id}}")), checked=False)

    with driving(with_types(scripted)), driving(with_types(scripted)):
        executions = [verbs.start(None, workflow) for _ in range(60)]
        assert {finish(execution).status for execution in executions} == {"Succeeded"}

    assert sorted(scripted.texts("a")) == sorted(str(execution.pk) for execution in executions)
