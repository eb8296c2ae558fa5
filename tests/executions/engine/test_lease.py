"""A busy driver keeps its lease, and a stuck one does not."""

import os
import threading
import uuid
from contextlib import contextmanager

import pytest
from django.utils import timezone

from executions import verbs
from executions.cluster import keeper
from executions.cluster.inline import driving
from executions.cluster.instance import Instance
from executions.engine.driver import Driver
from executions.engine.storage import deleting, lease, lifecycle, store
from executions.models import DriverLease, Execution
from nodepilot.core import bulk
from nodepilot.core.models import AuditEntry
from tests import settings as test_settings
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, wait_until
from workflows.models import Workflow

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgresql]


@contextmanager
def held_in(monkeypatch, owner, name):
    """A driver with a run, one of whose threads stays in that function while the block lasts."""
    real, reached, may_go_on = getattr(owner, name), threading.Event(), threading.Event()
    monkeypatch.setattr(owner, name, lambda *given: reached.set() or (may_go_on.wait() and real(*given)))
    execution = verbs.start(None, publish(chain(node("a"))))
    with driving():
        try:
            wait_until(reached.is_set)
            yield
        finally:
            may_go_on.set()
        assert finish(execution).status == "Succeeded"


@pytest.mark.parametrize("place", [(store, "write"), (Driver, "_commit")], ids=["store", "loop"])
def test_a_lease_is_renewed_during_long_work_until_that_counts_as_stuck(place, monkeypatch, settings):
    settings.NODEPILOT_LEASE_SECONDS = 1

    with held_in(monkeypatch, *place):
        first_end = DriverLease.objects.get().expires_at
        wait_until(DriverLease.objects.filter(expires_at__gt=first_end).exists, what="a renewal")

        monkeypatch.setattr(lease, "SECONDS_UNTIL_STUCK", 0)
        wait_until(lifecycle.expired_leases().exists, what="the lease to run out")
        monkeypatch.setattr(lease, "SECONDS_UNTIL_STUCK", 60)


@pytest.mark.skipif(bool(test_settings.POSTGRES), reason="Only SQLite has one write lock.")
def test_whoever_waited_long_for_the_write_lock_takes_no_lease_away(monkeypatch):
    monkeypatch.setattr(bulk, "_LONG_WAIT_SECONDS", -1)
    monkeypatch.setattr(keeper, "SECONDS_TO_RECONNECT", 0)
    silent = DriverLease.objects.create(cluster="default", pid=1, expires_at=timezone.now().replace(2001))
    execution = verbs.start(None, publish(chain()))
    Execution.objects.update(owner=silent, status="Running")

    verbs.cancel(None, execution)
    keeper.Keeper(Instance(uuid.uuid4(), os.getpid())).tick()

    assert Execution.objects.get().owner == silent


def test_a_workflow_with_many_runs_is_disabled_and_deleted_in_batches(monkeypatch):
    monkeypatch.setattr(deleting, "RUNS_PER_BATCH", 2)
    workflow, earlier = publish(chain()), None
    for _ in range(5):
        run = verbs.start(None, workflow)
        Execution.objects.filter(pk=run.pk).update(status="Failed", resumes=earlier)
        earlier = run
    left = []
    monkeypatch.setattr(verbs, "let_others_write", lambda: left.append(Execution.objects.count()))

    verbs.delete_workflow(None, workflow)

    assert (left, Workflow.objects.exists()) == ([3, 1], False)
    assert AuditEntry.objects.filter(action__in=["workflow.disable", "workflow.delete"]).count() == 2
