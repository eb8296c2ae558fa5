"""A schedule whose previous run is still live."""

import uuid
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from executions import verbs
from executions.cluster.inline import driving
from executions.engine.storage.admission import queued_in
from executions.models import Execution
from nodepilot.core.models import AuditEntry
from tests.support.definitions import chain, node
from tests.support.engine import finish, publish, step_reaches
from tests.support.racing import all_at_once
from tests.support.watching import reaches, watched
from triggers import skips
from triggers.models.sources import TriggerSource, WatcherLease
from triggers.watching.recording import record
from triggers.watching.reporting import Note, Reporter, Term
from triggers.watching.source import Event
from workflows.models import Workflow

pytestmark = [pytest.mark.postgresql, pytest.mark.django_db(transaction=True)]

DAILY = {"cronExpression": "@daily"}


def store(source, note):
    """As a new leader would, so nothing is remembered in memory."""
    lease, _ = WatcherLease.objects.get_or_create(is_leader=True, defaults={"expires_at": timezone.now()})
    record({Reporter(source, Term(lease.pk, timezone.now()), None, is_seamless=True): [note]})
    source.refresh_from_db()


def fire(source, overlap=None):
    store(source, Note(event=Event(str(uuid.uuid4()), {"firedAt": "now"}, overlap=overlap)))
    return source.last_run


@pytest.mark.parametrize(
    ("overlap", "limit", "on_limit", "started"),
    [
        (None, None, "queue", 1),
        (None, 1, "queue", 3),
        (None, 2, "skip", 2),
        ("skip", 5, "queue", 1),
        ("queueOne", None, "queue", 2),
        ("queueOne", 1, "skip", 2),
        ("allow", None, "queue", 3),
        ("allow", 1, "skip", 1),
    ],
)
def test_how_many_of_three_firings_start(overlap, limit, on_limit, started):
    source = watched("scheduleTrigger", DAILY)
    Workflow.objects.update(max_concurrent_executions=limit, on_limit=on_limit)

    runs = [fire(source, overlap) for _ in range(3)]

    assert [run.status for run in runs] == ["Pending"] * started + ["Skipped"] * (3 - started)
    assert source.overlaps == 3 - started
    assert all("was still going" in run.error_message for run in runs[started:])


def test_a_watched_schedule_skips_by_default_but_not_for_a_run_by_hand(watchers):
    source = watched("scheduleTrigger", {"cronExpression": "* * * * * ?"})
    verbs.start(None, source.workflow)
    watchers.start()

    source = reaches(source, overlaps__gt=0)

    first = Execution.objects.get(trigger_node="start", status="Pending")
    assert source.last_run.error_message.startswith(f"Run {first.pk} of the same trigger was still going.")


def test_the_queued_run_starts_when_the_previous_one_has_ended_also_on_another_driver():
    publish(chain(node("start", "scheduleTrigger", DAILY), node("pause", "delay", {"seconds": 600})))
    source = TriggerSource.objects.get()
    first, second = fire(source, "queueOne"), fire(source, "queueOne")

    with driving():
        step_reaches(first, "pause", status="Running")
        assert not queued_in("default").exists()
    with driving():
        verbs.cancel(None, first)
        step_reaches(second, "pause", status="Running")

    second.refresh_from_db()
    assert second.admitted_at >= finish(first).execution.completed_at


def test_of_simultaneous_starts_one_wins():
    source = watched("scheduleTrigger", DAILY)

    runs = all_at_once(
        [lambda: verbs.start(None, Workflow.objects.get(), trigger_node="start", overlap=None)] * 4
    )

    assert sorted(run.status for run in runs) == ["Pending", *["Skipped"] * 3]
    assert set(source.workflow.executions.all()) == set(runs)


def test_skips_in_a_row_share_one_run_that_says_how_many_and_why():
    source = watched("scheduleTrigger", DAILY)
    stuck, skipped = fire(source), fire(source)
    entries = AuditEntry.objects.count()

    assert {fire(source) for _ in range(4)} == {skipped}

    skipped.refresh_from_db()
    first, more = skipped.error_message.splitlines()
    assert first == f"Run {stuck.pk} of the same trigger was still going."
    assert more.startswith("4 later starts were skipped too, the last at 20")
    assert more.endswith(first)
    assert (Execution.objects.count(), AuditEntry.objects.count(), source.overlaps) == (2, entries, 5)

    verbs.cancel(None, stuck)
    _, again, folded = (fire(source) for _ in range(3))
    assert skipped != again == folded
    assert "1 later start was skipped too" in folded.error_message


def test_each_skipped_file_keeps_a_run_since_nobody_else_knows_of_it(monkeypatch):
    source = watched("scheduleTrigger", DAILY)
    TriggerSource.objects.update(type="fileWatcherTrigger")
    Workflow.objects.update(max_concurrent_executions=1, on_limit=Workflow.OnLimit.SKIP)
    monkeypatch.setattr(skips, "MOST_RUNS_PER_HOUR", 1)

    for _ in range(4):
        fire(source, "allow")

    assert Execution.objects.filter(status="Skipped").count() == 3


@pytest.mark.parametrize(
    ("hours", "skips", "health"), [(23, 3, "healthy"), (25, 2, "healthy"), (25, 3, "failing")]
)
def test_it_fails_after_a_day_and_three_skips_in_a_row_until_a_run_starts(hours, skips, health):
    source = watched("scheduleTrigger", DAILY)
    works = Note({"health": "healthy", "failing_since": None})
    store(source, works)
    stuck = fire(source)
    fire(source)
    TriggerSource.objects.update(overlapping_since=F("overlapping_since") - timedelta(hours=hours))

    for _ in range(skips - 1):
        fire(source)
    assert source.health == health
    store(source, works)
    assert (source.health, str(stuck.pk) in source.last_error) == (health, health == "failing")

    verbs.cancel(None, stuck)
    fire(source)
    fire(source)
    assert (source.health, source.failing_since, source.overlaps_in_a_row) == ("healthy", None, 1)
