"""Runs that have lost their driver twice. Real deaths are in tests/system."""

import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from executions import verbs
from executions.cluster.inline import driving
from executions.engine.driver import Driver
from executions.engine.slots import Slots
from executions.engine.storage import claiming, lifecycle
from executions.engine.storage.choosing import SuspectChooser
from executions.engine.storage.lease import Identity
from executions.models import DriverLease, Execution
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, read, wait_until, with_types
from tests.support.gates import Gate, Opener, gated
from tests.support.scripted import Clock

pytestmark = pytest.mark.postgresql


def suspects(workflow, count):
    runs = [verbs.start(None, workflow) for _ in range(count)]
    Execution.objects.filter(pk__in=[run.pk for run in runs]).update(losses=2)
    return runs


def take_a_group():
    now = timezone.now()
    lease = DriverLease.objects.create(cluster="default", pid=1, expires_at=now)
    choice = SuspectChooser("default", lease.pk).claim(
        Slots(500, {}), now, lambda ids: claiming.take(ids, lease.pk, now, "", ""), signalled=False
    )
    return DriverLease.objects.filter(pk=lease.pk), choice.taken


def die(lease):
    with transaction.atomic():
        lifecycle.reap(lease)


@contextmanager
def extra_driver(*activities, isolated=True, clock=timezone.now):
    identity, done = Identity(claiming.Work("default", isolated)), threading.Event()
    identity.take_lease()
    driver = Driver(
        identity, capacity=50, should_stop=done.is_set, types=with_types(*activities), clock=clock
    )
    thread = threading.Thread(target=driver.drive, daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        done.set()
        driver.check_for_stop()
        thread.join()


@pytest.mark.parametrize("place", [0, 9])
def test_halving_finds_the_cause_and_fails_nothing_else(db, place):
    killer = sorted(run.pk for run in suspects(publish(chain()), 16))[place]
    sizes_at_death = []

    while (group := take_a_group())[1]:
        if killer in group[1]:
            sizes_at_death.append(len(group[1]))
            die(group[0])

    assert sizes_at_death == [16, 8, 4, 2, 1, 1]
    assert Execution.objects.get(status="Failed").pk == killer
    assert Execution.objects.filter(status="Running", owner__isnull=False).count() == 15


def test_suspects_work_side_by_side_and_leave_before_an_effect(transactional_db):
    gate, effect = Gate(), Gate()
    runs = suspects(publish(chain(node("hold", "gate"), node("act", "opener")), checked=False), 3)

    with extra_driver(gate, Opener(effect)) as driver:
        wait_until(lambda: len(gate.entered) == 3)
        gate.opened.set()
        wait_until(lambda: not driver.is_alive())

    assert not effect.opened.is_set()
    assert {(run.losses, run.owner) for run in Execution.objects.all()} == {(0, None)}
    with driving(with_types(gate, Opener(effect))):
        assert {finish(run).status for run in runs} == {"Succeeded"}
    assert effect.opened.is_set()
    assert len(gate.entered) == 3


def test_a_half_that_outlives_its_trial_makes_way_for_the_other(transactional_db, settings):
    settings.NODEPILOT_STOP_GRACE_SECONDS = 0
    gate, clock = Gate(), Clock()
    runs = suspects(gated("Slow"), 4)
    die(take_a_group()[0])
    Execution.objects.update(trial_seconds=3600)

    with extra_driver(gate, clock=clock):
        first = wait_until(lambda: len(gate.entered) == 2 and list(gate.entered))
        clock.ahead = timedelta(hours=2)
        wait_until(lambda: len(gate.entered) == 4)

        assert set(gate.entered) == {run.pk for run in runs}
        cleared = [read(run) for run in runs if run.pk in first]
        assert {(each.execution.losses, each.execution.owner) for each in cleared} == {(0, None)}
        assert {each["hold"].status for each in cleared} == {"Running"}


def test_a_driver_that_makes_way_for_suspects_offers_no_room_and_takes_no_more_items(transactional_db):
    gate = Gate()
    config = {"items": "a\nb", "inline": chain(node("hold", "gate"))}
    loop = verbs.start(None, publish(chain(node("loop", "forEach", config)), "Loop", checked=False))

    with extra_driver(gate, isolated=False) as driver:
        wait_until(lambda: gate.entered)
        with transaction.atomic():
            [suspect] = suspects(publish(chain()), 1)
            Execution.objects.filter(pk=suspect.pk).update(wake_at=timezone.now() - timedelta(minutes=1))
        wait_until(DriverLease.objects.filter(has_room=False).exists)
        gate.opened.set()
        wait_until(lambda: not driver.is_alive())

    assert len(gate.entered) == 1
    with driving(with_types(gate)):
        assert finish(loop).status == "Succeeded"
