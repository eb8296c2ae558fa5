"""What the driver does without a thread or a poll, and when it must not."""

import threading

import pytest

from executions import verbs
from executions.activities.contract import Done
from executions.activities.flow.log import Log
from executions.cluster.inline import driving
from executions.engine import driver
from executions.engine.storage import claiming
from executions.models import Execution
from tests.support.definitions import chain, graph, node
from tests.support.engine import finish, publish, run, step_reaches, wait_until, with_types
from tests.support.scripted import Scripted, act
from workflows.models import Workflow

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.postgresql]


@pytest.fixture(autouse=True)
def _no_poll_without_a_reason(monkeypatch):
    monkeypatch.setattr(driver, "_POLL_SECONDS", 3600)


def test_only_a_short_log_line_is_written_on_the_driver_s_thread(monkeypatch):
    real, threads = Log.run, {}

    def note_thread(self, config, step):
        threads[step.node.id] = threading.current_thread().name
        return real(self, config, step)

    monkeypatch.setattr(Log, "run", note_thread)

    finished = run(
        chain(node("short", "log", {"message": "x"}), node("long", "log", {"message": "x" * 9000}))
    )

    assert (finished.status, threads) == ("Succeeded", {"short": "driver", "long": "step"})


@pytest.mark.parametrize(("capacity", "are_claimed"), [(500, False), (3, True)])
def test_items_go_through_the_queue_only_when_slots_are_scarce(monkeypatch, settings, capacity, are_claimed):
    settings.NODEPILOT_RUNS_PER_TASK = capacity
    real, claimed = claiming.take, set()
    monkeypatch.setattr(claiming, "take", lambda ids, *more: claimed.update(ids) or real(ids, *more))
    config = {"items": "a\nb\nc", "inline": graph([node("item")]), "maxParallelism": 2}

    finished = run(chain(node("loop", "forEach", config)))

    items = Execution.objects.filter(parent=finished.execution)
    assert [(each.status, each.pk in claimed) for each in items] == [("Succeeded", are_claimed)] * 3
    assert all(each.admitted_at and each.worker and not each.wake_at for each in items)


def test_a_queued_run_starts_when_another_driver_s_run_frees_the_slot():
    release = threading.Event()
    types = with_types(Scripted(a=lambda *_: release.wait() and Done()))
    workflow = publish(chain(act("a")), checked=False)
    Workflow.objects.update(max_concurrent_executions=1)

    with driving(types):
        first = verbs.start(None, workflow)
        step_reaches(first, "a", in_doubt=True)
        with driving(types):
            second = verbs.start(None, workflow)
            wait_until(Execution.objects.filter(queued_at__isnull=False).exists, what="it to queue")
        release.set()

        assert (finish(first).status, finish(second).status) == ("Succeeded", "Succeeded")
