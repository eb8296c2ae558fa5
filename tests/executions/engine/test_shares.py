"""How run slots are shared. The gate holds each run in its slot."""

import threading
from collections import Counter
from datetime import timedelta
from itertools import repeat
from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from executions import verbs
from executions.cluster.inline import driving
from executions.engine import driver
from executions.engine.slots import Slots, lane_name, lane_of
from executions.engine.storage import claiming, store, suspects
from executions.engine.storage.choosing import Chooser
from executions.engine.storage.set_aside import set_aside
from executions.engine.threads import StepThreads
from executions.models import DriverLease, Execution, Signal
from executions.models.capacity import StepWait
from tests.support.definitions import chain, graph, node, trigger
from tests.support.engine import finish, publish, step_reaches, wait_until, with_types
from tests.support.gates import Gate, Opener, gated
from tests.support.scripted import Clock
from workflows.models import Workflow


def new_lane(origin=None, level=0):
    origin = origin or uuid4()
    return lane_name(origin, level, origin)


def dealt(held, *lanes, capacity=500):
    """Each lane has an endless backlog."""
    return Counter(Slots(capacity, held).deal({lane: repeat(lane) for lane in lanes}, 1000))


def test_one_workflow_gets_every_slot_but_the_reserve():
    hog = new_lane()

    assert dealt({}, hog) == {hog: 500}


def test_freed_slots_go_to_whoever_has_fewest():
    big, middle, small = new_lane(), new_lane(), new_lane()

    assert dealt({big: 300, middle: 100}, big, middle, small) == {small: 100}
    assert dealt({big: 200, middle: 100}, big, middle, small) == {middle: 50, small: 150}


def test_a_workflow_gets_no_more_for_calling_many_others():
    origin, other = uuid4(), new_lane()
    calls = [lane_name(origin, 1, uuid4()) for _ in range(200)]

    assert dealt({}, *calls, other)[other] == 250
    assert dealt(dealt({new_lane(origin): 500}, *calls) + Counter({new_lane(origin): 500}), other)[other]


def test_fifty_hogs_that_come_one_after_another_leave_a_slot_for_a_newcomer():
    held, hogs = Counter(), []
    for _ in range(50):
        hogs.append(new_lane())
        held += dealt(held, *hogs)

    assert dealt(held, newcomer := new_lane())[newcomer] >= 1
    assert held.total() < 600


@pytest.fixture
def gate(settings, transactional_db):
    settings.NODEPILOT_RUNS_PER_TASK, settings.NODEPILOT_STOP_GRACE_SECONDS = 5, 0
    return Gate()


@pytest.mark.postgresql
@pytest.mark.parametrize("limit", [None, 3], ids=["no limit", "a limit"])
def test_a_newcomer_passes_a_backlog_while_every_slot_is_held(gate, limit):
    hog, small = gated("Hog"), publish(chain(node("wait", "delay", {"seconds": 0.05})), "Small")
    Workflow.objects.filter(pk=small.pk).update(max_concurrent_executions=limit)
    backlog = [verbs.start(None, hog) for _ in range(12)]
    with driving(with_types(gate)):
        wait_until(lambda: len(gate.entered) == 5)

        assert finish(verbs.start(None, small)).status == "Succeeded"
        assert len(gate.entered) == 5
        gate.opened.set()
        assert {finish(each).status for each in backlog} == {"Succeeded"}


@pytest.mark.postgresql
def test_a_high_concurrency_limit_does_not_open_the_reserve(gate):
    hog = gated("Hog")
    Workflow.objects.filter(pk=hog.pk).update(max_concurrent_executions=10)
    backlog = [verbs.start(None, hog) for _ in range(12)]
    with driving(with_types(gate)):
        wait_until(lambda: len(gate.entered) == 5)

        assert finish(verbs.start(None, publish(chain()))).status == "Succeeded"
        assert len(gate.entered) == 5
        gate.opened.set()
        assert {finish(each).status for each in backlog} == {"Succeeded"}


@pytest.mark.postgresql
def test_parents_that_hold_every_slot_do_not_keep_their_children_out(gate):
    loop = node("loop", "forEach", {"items": "[1]", "inline": chain(node("open", "opener"))})
    both = graph([trigger(), node("hold", "gate"), loop], "start>hold", "start>loop")
    workflow = publish(both, checked=False)
    parents = [verbs.start(None, workflow) for _ in range(8)]

    with driving(with_types(gate, Opener(gate))):
        assert {finish(each).status for each in parents} == {"Succeeded"}


@pytest.mark.postgresql
def test_a_parent_that_gets_no_slot_learns_later_that_its_child_has_ended(gate):
    child = publish(chain(), "Child")
    Workflow.objects.filter(pk=child.pk).update(cluster="elsewhere")
    call = node("call", "startWorkflow", {"workflowNameOrId": "Child"})
    parent, hog = verbs.start(None, publish(chain(call), "Parent")), gated("Hog")
    with driving(with_types(gate)):
        wait_until(Execution.objects.filter(pk=parent.pk, status="Running", owner=None).exists)
        for workflow in [hog] * 5:
            verbs.start(None, workflow)
        wait_until(lambda: len(gate.entered) == 5)
        verbs.start(None, gated("Takes the reserve"))
        wait_until(lambda: len(gate.entered) == 6)
        verbs.cancel(None, parent.children.get())
        assert claim(Chooser(claiming.Work("default"), is_resident=False), full_of(parent), True).taken == []
        assert Signal.objects.get().is_set_aside

        gate.opened.set()
        assert "ended as Cancelled" in finish(parent).execution.error_message
    assert not Signal.objects.exists()


def full_of(run):
    return Slots(5, {run.lane: 5})


def test_steps_that_hold_every_thread_leave_one_for_another_workflow():
    threads, may_end, started = StepThreads(most=6), threading.Event(), []
    for number in range(9):
        threads.submit(lambda number=number: started.append(number) or may_end.wait(), "hog")
    threads.submit(lambda: started.append("small"), "small")

    wait_until(lambda: len(started) == 7)
    assert set(started) == {*range(6), "small"}
    may_end.set()
    wait_until(lambda: len(started) == 10)


def test_a_step_that_waits_for_a_thread_says_so_and_does_not_time_out(gate, monkeypatch):
    monkeypatch.setattr(driver, "StepThreads", lambda: StepThreads(most=4))
    clock, last = Clock(), node("last", "gate", {"timeoutSeconds": 600})
    branches = [*(node(id, "gate", {"timeoutSeconds": 10_000}) for id in "abcd"), last]
    edges = [f"start>{each['id']}" for each in branches]
    run = verbs.start(None, publish(graph([trigger(), *branches], *edges), checked=False))

    with driving(with_types(gate), clock):
        step_reaches(run, "last", reason="Waiting for a thread.")
        wait_until(StepWait.objects.filter(things="threads", holder=run.workflow_id).exists)
        clock.ahead = timedelta(hours=1)
        gate.opened.set()

        assert finish(run).status == "Succeeded"
    assert not StepWait.objects.exists()


def store_runs(workflow, count, **fields):
    same = {"workflow": workflow, "version_id": workflow.published_version_id, "cluster": "default"}
    lane = lane_of(Execution(**same))
    return Execution.objects.bulk_create(Execution(**same, lane=lane, **fields) for _ in range(count))


def claim(chooser, slots, signalled=False):
    now = timezone.now()
    lease = DriverLease.objects.create(cluster="default", pid=1, expires_at=now)
    return chooser.claim(
        slots, now, lambda ids: claiming.take(ids, lease.pk, now, "", ""), signalled=signalled
    )


def rows_read_by(action):
    """Counts SQLite's instructions, or the rows and index entries that PostgreSQL has read."""
    if connection.vendor == "sqlite":
        ticks = []
        connection.connection.set_progress_handler(lambda: ticks.append(1), 10)
        action()
        connection.connection.set_progress_handler(None, 0)
        return len(ticks)

    def read():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE oid IN (SELECT "
                "unnest(ARRAY[indexrelid, indrelid]) FROM pg_index WHERE indrelid = %s::regclass)",
                [Execution._meta.db_table],
            )
            return cursor.fetchone()[0]

    before = read()
    action()
    return read() - before


@pytest.mark.postgresql
def test_claiming_reads_neither_a_backlog_nor_parked_nor_queued_runs(db):
    now = timezone.now()
    hog, limited, small = (publish(chain(), name) for name in ("Hog", "Limited", "Small"))
    Workflow.objects.filter(pk=limited.pk).update(max_concurrent_executions=1)
    store_runs(limited, 1, status="Running")
    [first] = store_runs(hog, 700, wake_at=now - timedelta(hours=1))[:1]
    store_runs(small, 700, wake_at=now + timedelta(hours=1), status="Running")
    store_runs(limited, 700, queued_at=now)
    answered = store_runs(hog, 700, status="Running")
    Signal.objects.bulk_create(Signal(execution=run, kind="event") for run in answered)
    set_aside([run.pk for run in answered], now)
    [single] = store_runs(small, 1, wake_at=now)
    chooser = Chooser(claiming.Work("default"), is_resident=False)
    if connection.vendor == "postgresql":
        connection.cursor().execute(f"ANALYZE {Execution._meta.db_table}, {Signal._meta.db_table}")

    def look():
        assert claim(chooser, Slots(500, {first.lane: 499, f"{first.lane}+": 1}), True).taken == [single.pk]
        assert not store._mail()
        assert not suspects.next_group("default")

    assert rows_read_by(look) < 200


def test_without_contention_no_query_asks_for_shares(db):
    [only] = store_runs(publish(chain()), 1, wake_at=timezone.now())

    with CaptureQueriesContext(connection) as queries:
        taken = claim(Chooser(claiming.Work("default"), is_resident=True), Slots(500, {})).taken

    assert taken == [only.pk]
    assert len([each for each in queries if each["sql"].startswith("SELECT")]) == 2
