import uuid
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from executions.models import Execution, OnceKey
from executions.models.alerts import AlertIncident, AlertRule
from nodepilot.core.models import ClusterHeartbeat
from nodepilot.dashboard.outcome_chart import chart
from nodepilot.templatetags.nodepilot_admin import from_now
from tests.support.admin import (
    find,
    granted,
    make_run,
    make_workflow,
    run_url,
    text_of,
    unsaved_run,
    workflow_url,
)
from tests.support.definitions import chain, node
from triggers.models.sources import TriggerSource, WatcherLease
from workflows.verbs.editing import assign_cluster

pytestmark = pytest.mark.postgresql

HOME = "/admin/"
NIGHTLY = chain(node("nightly", "scheduleTrigger", {"cronExpression": "0 3 * * *"}), node("note"))
_STATUSES = {"ok": "Succeeded", "partial": "Succeeded", "failed": "Failed", "cancelled": "Cancelled"}


def ago(**time):
    return timezone.now() - timedelta(**time)


def ended(workflow, outcome, at=None, **fields):
    return make_run(workflow, status=_STATUSES[outcome], outcome=outcome, completed_at=at or ago(), **fields)


def add_worker(name="default", seen_at=None):
    ClusterHeartbeat.objects.create(id=uuid.uuid4(), name=name, host="a", pid=1, seen_at=seen_at or ago())


def add_watcher():
    WatcherLease.objects.create(cluster="default", is_leader=True, expires_at=ago(hours=-1))


def add_trouble(name):
    """A workflow that appears in every part of the dashboard."""
    workflow = make_workflow(name, NIGHTLY)
    make_run(workflow, status="Running", cluster=f"{workflow.pk}")
    ended(workflow, "failed", error_message=f"{name} broke")
    workflow.trigger_sources.update(health="failing", next_fire_at=ago(hours=-3))
    rule = AlertRule.objects.create(name="Rule", workflow=workflow, condition="streak")
    AlertIncident.objects.create(rule=rule, workflow=workflow, summary=f"{name} is down", opened_at=ago())
    OnceKey.objects.create(workflow=workflow, key=f"{name} key", state="unknown")
    return workflow


def part(response, id):
    return text_of(response, f"//*[@id='{id}']")


def test_a_newcomer_is_offered_the_first_steps_that_their_role_allows(administrator, operator, viewer):
    cards = "//a[@class='card']/@href"
    first = [workflow_url("new"), workflow_url("import"), "/admin/workflows/machine/add/"]

    assert find(administrator.get(HOME), cards) == [*first, "/admin/core/user/add/"]
    assert find(operator.get(HOME), cards) == first
    assert "An Operator or Admin can draw or import one" in text_of(viewer.get(HOME))

    example = make_workflow()
    assert find(operator.get(HOME), cards) == [workflow_url("changelist"), *first]
    make_run(example)
    assert find(operator.get(HOME), cards) == []


def test_live_runs_are_counted_and_those_under_way_come_first(viewer):
    workflow = make_workflow()
    Execution.objects.bulk_create(unsaved_run(workflow, status="Pending") for _ in range(20))
    running = make_run(workflow, status="Running")

    page = viewer.get(HOME)

    assert find(page, "//*[@id='running']//li//a/@href")[0] == run_url("change", running)
    assert "1 running20 pending" in part(page, "running")


def test_a_workflow_that_keeps_failing_does_not_hide_the_others(viewer):
    noisy, quiet = make_workflow("Noisy"), make_workflow("Quiet")
    failures = [ended(noisy, "failed", ago(minutes=minutes)) for minutes in range(10)]
    other = ended(quiet, "failed", ago(days=2), error_message="The disk is full.")
    ended(make_workflow("Long ago"), "failed", ago(days=8))

    page = viewer.get(HOME)

    links = find(page, "//*[@id='failures']//li/div/a/@href")
    assert links == [run_url("change", failures[0]), run_url("change", other)]
    assert "Failed 10 times in 7 days" in part(page, "failures")
    assert "Quiet The disk is full." in part(page, "failures")


def test_loop_bodies_and_step_tests_count_nowhere(viewer):
    workflow = make_workflow()
    for fields in ({"scope": '["each"]'}, {"mode": "test"}):
        make_run(workflow, status="Running", **fields)
        ended(workflow, "failed", **fields)

    page = text_of(viewer.get(HOME))

    assert all(each in page for each in ("Nothing is running", "No run has failed", "No run has ended"))


def test_the_chart_has_a_text_alternative_and_shows_one_failure_among_many(viewer):
    workflow, at = make_workflow(), ago(hours=2)
    ended(workflow, "failed", at)
    Execution.objects.bulk_create(unsaved_run(workflow, outcome="ok", completed_at=at) for _ in range(300))
    make_run(workflow, status="Running", outcome="cancelled")

    page = viewer.get(HOME)

    [label] = find(page, "//svg[@role='img']/@aria-label")
    assert "Succeeded: 300. Cancelled: 0. Succeeded in part: 0. Failed: 1." in label
    assert find(page, "//*[@id='outcome-table']//td/text()") == ["1", "0", "0", "300"]
    assert find(page, "//*[@id='chart']//rect[@class='outcome-failed']/@height") == ["4"]


@pytest.mark.parametrize("zone", ["Europe/Vienna", "Asia/Kolkata"])
def test_each_run_falls_into_its_local_hour_also_when_clocks_go_back(db, zone):
    workflow, now = make_workflow(), datetime(2026, 10, 25, 12, 40, tzinfo=UTC)
    with timezone.override(zone):
        starts = [bar.start for bar in chart(Execution.objects.all(), now).bars]
        for start in starts:
            ended(workflow, "ok", start)
            ended(workflow, "failed", start - timedelta(microseconds=1))

        bars = chart(Execution.objects.whole(), now).bars

        assert {timezone.localtime(start).minute for start in starts} == {0}
    assert [(bar.counts["Succeeded"], bar.counts["Failed"]) for bar in bars] == [(1, 1)] * 23 + [(1, 0)]


def test_it_warns_until_a_worker_is_alive_in_every_cluster_that_is_needed(viewer):
    assign_cluster(None, make_workflow("Outside"), "dmz")
    assign_cluster(None, make_workflow("Off", enabled=False), "unused")
    make_run(make_workflow("Moved"), status="Pending", cluster="former")
    add_worker(seen_at=ago(minutes=1))
    assert "No worker is alive" in part(viewer.get(HOME), "warnings")

    add_worker()
    commands = find(viewer.get(HOME), "//*[@id='warnings']//code/text()")
    assert commands == ["nodepilot worker --cluster dmz", "nodepilot worker --cluster former"]

    add_worker("dmz"), add_worker("former")
    assert part(viewer.get(HOME), "warnings") == ""


def test_only_watched_triggers_promise_a_firing(viewer):
    for name, minutes in (("Later", 50.5), ("Sooner", 5.5)):
        make_workflow(name, NIGHTLY).trigger_sources.update(
            health="healthy", next_fire_at=ago(minutes=-minutes)
        )
    page = viewer.get(HOME)
    assert "2 not watched" in part(page, "troubled-triggers")
    assert "Nothing will fire" in part(page, "next-firings")

    add_watcher()
    page = viewer.get(HOME)
    assert find(page, "//*[@id='next-firings']//li//a/text()") == ["Sooner", "Later"]
    assert part(page, "troubled-triggers") == ""


def test_what_is_settled_needs_no_attention(administrator):
    add_watcher(), add_trouble("Backup")
    AlertIncident.objects.update(closed_at=ago())
    OnceKey.objects.update(state="done")
    TriggerSource.objects.update(health="healthy")

    page = administrator.get(HOME)

    assert [part(page, id) for id in ("incidents", "once-keys", "troubled-triggers")] == ["", "", ""]


@pytest.mark.parametrize("address", [HOME, f"{HOME}?live"])
def test_each_user_sees_only_their_own_workflows(guest, address):
    add_worker(), add_worker("Hidden-cluster"), add_watcher()
    mine, hidden = add_trouble("<b>Mine"), add_trouble("Hidden")

    page = granted(guest, "view", mine).get(address)

    for id in ("running", "failures", "incidents", "troubled-triggers", "next-firings"):
        assert "<b>Mine" in part(page, id)
    assert [each for each in ("Hidden", str(hidden.pk)) if each in page.text] == []
    assert find(page, "//*[@id='figures']//strong/text()") == ["1"] * 5
    assert part(page, "once-keys") == ""
    assert "<b>Mine key" in part(granted(guest, "edit", mine).get(address), "once-keys")


def test_the_number_of_queries_is_fixed(administrator):
    def queries_after_adding(count):
        for number in range(count):
            add_trouble(f"Job {count}-{number}")
        with CaptureQueriesContext(connection) as queries:
            administrator.get(HOME)
        return len(queries)

    add_watcher()
    assert queries_after_adding(1) == queries_after_adding(8)


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL scans any table that is this small.")
@pytest.mark.parametrize("reader", ["administrator", "guest"])
def test_runs_are_found_by_status_or_by_their_end_and_never_by_walking_a_history(request, reader):
    client = granted(request.getfixturevalue(reader), "view", add_trouble("Backup"))
    with CaptureQueriesContext(connection) as queries:
        client.get(HOME)

    with connection.cursor() as cursor:
        reads = [each["sql"] for each in queries if 'FROM "executions_execution" LIMIT 1' not in each["sql"]]
        plans = [row[-1] for sql in reads for row in cursor.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall()]

    assert {plan.split("INDEX ")[-1] for plan in plans if "executions_execution" in plan} == {
        "runs_by_status (status=?)",
        "runs_due (cluster=? AND wake_at<?)",
        "sqlite_autoindex_executions_execution_1 (id=?)",
        "runs_ended (outcome=? AND completed_at=?)",
        "runs_ended (outcome=? AND completed_at>? AND completed_at<?)",
    }


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(30.5, "in 30 s"), (-5400, "90 min ago"), (7300, "in 2 h"), (-3 * 86400, "3 d ago")],
)
def test_times_are_told_from_now(monkeypatch, seconds, words):
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)

    assert f">{words}<" in from_now(now + timedelta(seconds=seconds))
