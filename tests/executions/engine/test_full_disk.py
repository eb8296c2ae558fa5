"""SQLite's page limit fails a write exactly as a full disk does."""

import os
import uuid
from contextlib import closing
from types import SimpleNamespace

import pytest
from django.db import connection
from django.db.backends.signals import connection_created
from django.utils import timezone

from executions import verbs
from executions.activities.contract import Done
from executions.cluster import keeper
from executions.cluster.inline import driving
from executions.cluster.instance import Instance
from executions.models import DriverLease, Execution
from nodepilot.server.supervisor import Cluster
from tests import settings
from tests.support.api import Api
from tests.support.definitions import chain
from tests.support.engine import finish, publish, wait_until, with_types
from tests.support.scripted import Scripted, act

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(bool(settings.POSTGRES), reason="Only SQLite can be given a size limit."),
]


def limit(connection, **_):
    with connection.cursor() as cursor:
        # A limit below the file's size becomes that size.
        cursor.execute("PRAGMA max_page_count = 1")


@pytest.fixture
def make_room():
    def make():
        connection_created.disconnect(limit)
        connection.close()

    yield make
    make()


def fill_disk():
    connection.cursor().execute("VACUUM")
    connection_created.connect(limit)
    limit(connection)


def test_a_start_on_a_full_disk_is_refused_with_the_cause_and_leaves_nothing(make_user, make_room):
    workflow, api = publish(chain()), Api(make_user("Operator"))
    fill_disk()

    answer = api.post(f"/workflows/{workflow.pk}/execute", {"parameters": {"big": "x" * 100_000}})

    assert (answer.status_code, "disk is full" in answer.json()["detail"]) == (503, True)
    assert not Execution.objects.exists()


def test_a_result_that_meets_a_full_disk_is_stored_once_there_is_room(make_room, caplog):
    scripted = Scripted(a=lambda *_: Done("x" * 100_000))
    run = verbs.start(None, publish(chain(act("a"), act("b")), checked=False))
    fill_disk()
    with driving(with_types(scripted)):
        wait_until(lambda: "disk is full" in caplog.text)
        assert scripted.calls == [("a", "")]
        make_room()

        assert (finish(run).status, len(scripted.calls)) == ("Succeeded", 2)
    assert connection.cursor().execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def would_be_restarted(silent_cluster):
    return any(silent_cluster._has_fallen_silent() for _ in range(200))


def test_a_cluster_is_not_restarted_for_heartbeats_that_a_full_disk_cannot_take(make_room):
    cluster = Cluster(None)
    fill_disk()
    assert not would_be_restarted(cluster)

    make_room()

    assert would_be_restarted(cluster)


def test_a_silent_cluster_that_holds_the_write_lock_is_restarted():
    with closing(connection.copy()) as frozen:
        frozen.cursor().execute("BEGIN IMMEDIATE")

        assert would_be_restarted(Cluster(None))


@pytest.mark.parametrize("ticks_while_full", range(10, 18))
def test_a_driver_that_could_not_renew_its_lease_has_time_to_when_there_is_room(
    ticks_while_full, monkeypatch, caplog
):
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(keeper, "time", clock)
    keeping = keeper.Keeper(Instance(uuid.uuid4(), os.getpid()))
    lease = DriverLease.objects.create(cluster="default", pid=os.getpid(), expires_at=timezone.now())

    def tick(times, *, is_full=False):
        for _ in range(times):
            connection.cursor().execute(f"PRAGMA query_only = {is_full}")
            clock.now += keeper.TICK_SECONDS
            keeping.tick()
        connection.close()

    tick(1)
    tick(ticks_while_full, is_full=True)
    tick(4)
    assert list(DriverLease.objects.all()) == [lease]
    assert caplog.text.count("The database is unavailable") == 1

    tick(4)
    assert not DriverLease.objects.exists()
