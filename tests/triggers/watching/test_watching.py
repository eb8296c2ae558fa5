"""The cursor rules, shown with schedules."""

import json
import logging
import threading
import uuid
from datetime import datetime, timedelta
from itertools import pairwise

import pytest
from django.db import OperationalError
from django.utils import timezone

from executions.models import Execution
from nodepilot.core.models import AuditEntry
from tests.support.definitions import chain, node
from tests.support.engine import set_global, wait_until
from tests.support.watching import inputs_of, reaches, watched
from triggers.models.sources import Firing, SkippedWindow, TriggerSource, WatcherLease
from triggers.types.schedule import source as schedule
from triggers.watching import outbox
from triggers.watching.recording import record
from triggers.watching.reporting import Note, Reporter, Term
from triggers.watching.source import Event
from triggers.watching.tasks import prune
from workflows.models import Workflow
from workflows.models.calendar import Calendar
from workflows.verbs.editing import Draft
from workflows.verbs.publishing import disable, enable, publish

pytestmark = pytest.mark.postgresql

EVERY_SECOND = {"cronExpression": "* * * * * ?", "overlap": "allow"}
YEARLY = {"cronExpression": "0 0 1 1 *"}


def gaps(source, least):
    """The seconds between its firings."""
    times = [datetime.fromisoformat(each["firedAt"]) for each in inputs_of(source, least)]
    return {(later - earlier).total_seconds() for earlier, later in pairwise(times)}


def republish(source, config):
    publish(
        None, source.workflow, Draft("Test", chain(node("start", "scheduleTrigger", config), node("new")))
    )


def test_a_schedule_starts_runs_through_the_start_verb_and_shows_its_state(watchers):
    watchers.start()
    source = watched("scheduleTrigger", EVERY_SECOND)

    first, second, *_ = inputs_of(source, 2)

    assert first["nextFireAt"] == second["firedAt"]
    assert first["firedAt"].endswith(".0000000Z")
    source = reaches(source, fires__gte=2, health="healthy")
    assert source.next_fire_at > datetime.fromisoformat(second["firedAt"])
    assert (source.last_run.triggered_by, source.last_run.started_by) == ("scheduleTrigger", None)
    assert AuditEntry.objects.filter(action="workflow.run", detail=f"run {source.last_run_id}").exists()


def test_an_every_minute_schedule_that_was_down_for_an_hour_starts_nothing_and_counts_60(
    watchers, caplog, client, settings, monkeypatch
):
    now = timezone.now().replace(second=30)
    monkeypatch.setattr(timezone, "now", lambda: now)
    source = watched("scheduleTrigger", {"cronExpression": "* * * * *"})
    TriggerSource.objects.update(cursor_json=json.dumps((now - timedelta(hours=1)).isoformat()))
    settings.NODEPILOT_METRICS_TOKEN = "scraper"

    with caplog.at_level(logging.INFO):
        stop = watchers.start()
        reaches(source, health="healthy")
        stop()

    assert inputs_of(source) == []
    assert [(each.end - each.start, each.count) for each in SkippedWindow.objects.all()] == [
        (timedelta(hours=1), 60)
    ]
    assert [each.endswith("60 skipped.") for each in caplog.messages if "jumps" in each] == [True]
    metrics = client.get("/metrics", headers={"Authorization": "Bearer scraper"}).text.splitlines()
    skipped = [line for line in metrics if line.startswith("nodepilot_scheduler_triggers_fires_skipped")]
    assert [line.split()[-1] for line in skipped] == ["60.0"]


def test_a_handover_and_a_republish_neither_drop_nor_double_but_a_restart_skips(watchers):
    stop_first = watchers.start()
    stop_second = watchers.start()
    source = watched("scheduleTrigger", EVERY_SECOND)
    inputs_of(source, 1)

    republish(source, EVERY_SECOND | {"description": "reworded", "onlyWhenFired": True})
    inputs_of(source, len(inputs_of(source)) + 1)
    stop_first()

    assert gaps(source, len(inputs_of(source)) + 2) == {1}
    assert reaches(source, fires_skipped=0).last_run.version.number == 2

    stop_second()
    last = datetime.fromisoformat(inputs_of(source)[-1]["firedAt"])
    wait_until(lambda: timezone.now() > last + timedelta(seconds=1.1))
    watchers.start()

    skipped = reaches(source, fires_skipped__gt=0).fires_skipped
    assert gaps(source, len(inputs_of(source)) + 1) == {1, skipped + 1}


def test_a_standby_takes_over_from_a_leader_that_fell_silent_and_skips(watchers):
    source = watched("scheduleTrigger", {"cronExpression": "0 0 * * *", "timeZone": "UTC"})
    TriggerSource.objects.update(since=timezone.now() - timedelta(days=3))
    WatcherLease.objects.create(
        cluster="default", is_leader=True, expires_at=timezone.now() + timedelta(hours=1)
    )
    watchers.start()
    assert TriggerSource.objects.get().health == "starting"

    WatcherLease.objects.filter(is_leader=True).update(expires_at=timezone.now() - timedelta(seconds=1))

    assert reaches(source, health="healthy").fires_skipped == 3


def test_a_disabled_trigger_stops_at_once_and_starts_from_now_when_enabled(watchers):
    watchers.start()
    source = watched("scheduleTrigger", EVERY_SECOND)
    inputs_of(source, 1)

    disable(None, source.workflow)
    count, disabled_at = len(inputs_of(source)), timezone.now()
    wait_until(lambda: timezone.now() > disabled_at + timedelta(seconds=1.2))
    assert (len(inputs_of(source)), TriggerSource.objects.get().health) == (count, "off")

    enabled_at = timezone.now()
    enable(None, source.workflow)
    assert datetime.fromisoformat(inputs_of(source, count + 1)[count]["firedAt"]) > enabled_at
    assert TriggerSource.objects.get().fires_skipped == 0


@pytest.fixture
def outage(monkeypatch):
    """While it is set, the database refuses what the sources have seen. The next answer is then lost."""
    is_down, was_down = threading.Event(), threading.Event()

    def flaky_record(batch):
        if is_down.is_set():
            was_down.set()
            raise OperationalError("down")
        stored = record(batch)
        if was_down.is_set():
            was_down.clear()
            raise OperationalError("committed, but the answer was lost")
        return stored

    monkeypatch.setattr(outbox, "record", flaky_record)
    return is_down


def test_what_was_seen_in_an_outage_is_stored_once_and_a_long_one_does_not_pile_up(
    watchers, outage, monkeypatch
):
    monkeypatch.setattr(schedule, "LATEST", timedelta(seconds=1.5))
    watchers.start()
    source = watched("scheduleTrigger", EVERY_SECOND)
    reaches(source, health="healthy")

    outage.set()
    began = timezone.now()
    wait_until(lambda: timezone.now() > began + timedelta(seconds=3.2))
    outage.clear()

    source = reaches(source, fires_skipped__gt=0)
    times = [datetime.fromisoformat(each["firedAt"]) for each in inputs_of(source, source.fires + 1)]
    skipped = TriggerSource.objects.get().fires_skipped
    assert len(set(times)) == len(times)
    assert any(began < each < began + timedelta(seconds=2) for each in times)
    assert len(times) + skipped == (times[-1] - times[0]).total_seconds() + 1


def test_starts_over_the_limit_are_counted_as_overlaps(watchers):
    source = watched("scheduleTrigger", EVERY_SECOND)
    Workflow.objects.update(max_concurrent_executions=1, on_limit="skip")
    watchers.start()

    source = reaches(source, overlaps__gt=0)

    assert (source.fires - source.overlaps, source.last_run.status) == (1, "Skipped")


def test_a_schedule_follows_its_calendar_and_its_globals(watchers):
    set_global("when", "0 0 1 1 *")
    watchers.start()
    source = watched(
        "scheduleTrigger", {"cronExpression": "{{globals.when}}", "calendar": "Office", "timeZone": "UTC"}
    )
    assert reaches(source, health="failing").last_error == "There is no calendar 'Office'."
    year = timezone.now().year + 1

    calendar = Calendar.objects.create(name="Office")
    reaches(source, health="healthy", next_fire_at__year=year, failing_since=None)
    calendar.own_dates = {f"{year}-01-01": "New Year"}
    calendar.save()
    reaches(source, next_fire_at__gt=f"{year}-06-01T00:00Z")
    set_global("when", "0 0 15 7 *")
    assert "July" in reaches(source, next_fire_at__month=7).summary
    set_global("when", "0 0 15 7 *", secret=True)
    assert "only globals that are not secret" in reaches(source, health="failing").last_error


def test_a_watcher_serves_its_own_cluster_only(watchers):
    ours, theirs = watched("scheduleTrigger", YEARLY), watched("scheduleTrigger", YEARLY, "Other")
    theirs.workflow.cluster = "windows"
    theirs.workflow.save()

    watchers.start()

    wait_until(TriggerSource.objects.filter(workflow=ours.workflow, health="healthy").exists)
    assert list(TriggerSource.objects.unwatched()) == [theirs]


def test_a_changed_trigger_starts_afresh_and_a_removed_one_loses_its_row(db):
    source = watched("scheduleTrigger", YEARLY)
    TriggerSource.objects.update(cursor_json='"kept"')

    republish(source, YEARLY | {"timeZone": ""})
    assert TriggerSource.objects.get().cursor_json == '"kept"'
    republish(source, YEARLY | {"timeZone": "Asia/Tokyo"})
    assert TriggerSource.objects.get().cursor_json == ""
    publish(None, source.workflow, Draft("Test", chain()))
    assert not TriggerSource.objects.exists()


class TestReceipts:
    @pytest.fixture
    def source(self, db):
        return watched("scheduleTrigger", YEARLY)

    def reporter(self, source, *, leads):
        WatcherLease.objects.all().delete()
        term = Term(uuid.uuid4(), timezone.now())
        if leads:
            WatcherLease.objects.create(pk=term.lease_id, is_leader=True, expires_at=timezone.now())
        return Reporter(source, term, None, is_seamless=True)

    def runs_after(self, reporter, *events):
        record({reporter: [Note({"cursor_json": "1"}, event) for event in events]})
        return Execution.objects.count()

    def test_a_deposed_watcher_stores_its_events_but_not_its_cursor_or_what_it_noticed_late(self, source):
        deposed = self.reporter(source, leads=False)

        assert self.runs_after(deposed, Event("a", {}), Event("b", {}, is_overdue=True)) == 1
        assert TriggerSource.objects.get().cursor_json == ""
        assert self.runs_after(self.reporter(source, leads=True), Event("a", {})) == 1

    def test_an_event_that_can_recur_counts_again_unless_two_watchers_saw_the_same_one(self, source):
        def dropped():
            return Event("file", {}, can_recur=True)

        old, first = self.reporter(source, leads=True), dropped()
        assert [self.runs_after(old, each) for each in (first, first, dropped())] == [1, 1, 2]
        new = self.reporter(source, leads=True)
        assert [self.runs_after(each, dropped()) for each in (new, old)] == [3, 3]

    def test_an_event_of_a_trigger_that_was_replaced_is_dropped(self, source):
        reporter = self.reporter(source, leads=True)
        republish(source, EVERY_SECOND)

        assert self.runs_after(reporter, Event("a", {})) == 0

    def test_a_refused_start_is_shown_and_costs_the_next_event_nothing(self, source):
        assert (
            self.runs_after(self.reporter(source, leads=True), Event("a", {"__x": ""}), Event("b", {})) == 1
        )
        assert TriggerSource.objects.get().last_error.startswith("No run was started.")

    def test_housekeeping_prunes_old_receipts(self, source):
        old = Event("old", {}, seen_at=timezone.now() - timedelta(days=2))
        self.runs_after(self.reporter(source, leads=True), old, Event("new", {}))

        prune()

        assert Firing.objects.count() == 1


def test_a_note_that_can_never_be_stored_holds_up_no_other(transactional_db):
    source, box = watched("scheduleTrigger", YEARLY), outbox.Outbox()
    lease = WatcherLease.objects.create(is_leader=True, expires_at=timezone.now())
    reporter = Reporter(source, Term(lease.pk, timezone.now()), box, is_seamless=True)

    reporter.fire(Event("bad", {"n": "1"}), None, fires_skipped=-1)
    reporter.fire(Event("good", {"n": "2"}), None)

    assert box.flush(60)
    box.close()
    assert inputs_of(source) == [{"n": "2"}]
    assert "could not be stored" in TriggerSource.objects.get().last_error


@pytest.mark.parametrize("has_failed", [False, True])
def test_downtime_begins_when_a_dead_leader_last_watched(watchers, settings, has_failed):
    source, now = watched("scheduleTrigger", {"cronExpression": "* * * * *"}), timezone.now()
    failed_at, died_at = now - timedelta(hours=3), now - timedelta(hours=1)
    TriggerSource.objects.update(
        cursor_json=json.dumps((now - timedelta(days=2)).isoformat()),
        **({"health": "failing", "failing_since": failed_at} if has_failed else {"health": "healthy"}),
    )
    expiry = died_at + timedelta(seconds=settings.NODEPILOT_LEASE_SECONDS)
    WatcherLease.objects.create(cluster="default", is_leader=True, expires_at=expiry)

    watchers.start()

    wait_until(SkippedWindow.objects.exists)
    assert SkippedWindow.objects.get().start == (failed_at if has_failed else died_at)
    reaches(source, watched_until=None)
