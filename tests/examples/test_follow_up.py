"""The follow-up example on the real engine, with its own stand-ins and its tables in PostgreSQL."""

import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from django.conf import settings as django_settings
from django.db import connection
from django.utils import timezone

from executions import verbs
from executions.activities.data import transform
from executions.alerts.evaluation import evaluate
from executions.alerts.sending import send_due
from executions.cluster.inline import driving
from executions.connectors.queries.dates import Dates
from executions.models import OnceKey, Step
from tests import settings
from tests.support.alerts import events, make_rule
from tests.support.engine import finish, wait_until
from tests.support.installation import Installation
from tests.support.smtp import SmtpServer

pytestmark = pytest.mark.only_postgresql

NOTHING = dict.fromkeys(("registered", "created", "reset", "closed", "skipped"), 0)


def run(workflow, now=None):
    """Only expressions are told `now`: a driver whose clock is behind would not see the run."""
    with driving(), patch.object(transform, "Dates", lambda real, *rest: Dates(now or real, *rest)):
        return finish(verbs.start(None, workflow))


def summary(finished):
    """The outcome, and the counts that are not zero."""
    counts = {name: count for name, count in (finished.returned or {}).items() if count != 0}
    return finished.execution.outcome, counts


def watch(tables, *deals, due=(), days_quiet=10):
    """Watches the deals. All three steps of those that are `due` are overdue."""
    for deal in deals:
        tables.execute(
            """
            WITH added AS (INSERT INTO watches (deal_id, quiet_since) VALUES (%s, %s) RETURNING id)
            INSERT INTO steps (watch_id, number, due_on)
            SELECT id, number, current_date + number + %s FROM added, generate_series(1, 3) AS number
            """,
            [deal, timezone.now() - timedelta(days=days_quiet), -6 if deal in due else 6],
        )


def watch_all(tables, *due):
    watch(tables, "roof", "fleet", "audit", due=due)


def closed(tables):
    return dict(tables.execute("SELECT deal_id, close_reason FROM watches WHERE closed_at IS NOT NULL"))


def steps_of(tables, deal, column):
    query = f"SELECT {column}::text FROM steps JOIN watches w ON w.id = watch_id"
    return [value for (value,) in tables.execute(f"{query} WHERE deal_id = %s ORDER BY number", [deal])]


def test_new_deals_are_due_after_5_12_and_21_austrian_business_days(workflow, tables):
    finished = run(workflow, datetime(2026, 12, 22, 23, 30, tzinfo=UTC))

    assert summary(finished) == ("ok", {"registered": 3})
    assert steps_of(tables, "audit", "due_on") == ["2026-12-31", "2027-01-13", "2027-01-26"]


def test_a_run_with_nothing_to_do_ends_ok_with_zero_counts_and_the_next_one_starts(workflow, tables):
    watch_all(tables)

    for finished in (run(workflow), run(workflow)):
        assert (finished.execution.outcome, finished.returned) == ("ok", NOTHING)
        assert set(finished.statuses.values()) == {"Succeeded"}


def test_a_second_start_during_a_run_is_skipped_with_no_alert(workflow, world):
    make_rule(workflow, runs=1)
    asked, go_on = threading.Event(), threading.Event()
    world.meddle = lambda *_: asked.set() or (go_on.wait(60) and None)
    with driving():
        first = verbs.start(None, workflow)
        wait_until(asked.is_set)
        second = finish(verbs.start(None, workflow))
        assert (second.status, events()) == ("Skipped", [])
        go_on.set()
        assert (summary(finish(first)), events()) == (("ok", {"registered": 3}), [])


def test_a_deal_that_left_the_scope_is_closed_with_its_reason_before_it_is_due(workflow, world, tables):
    world.deals |= {"barn": {"stage": "lost"}, "mill": {"stage": "proposal"}}
    watch(tables, "roof", "fleet", "kiosk", "barn", "audit")
    watch(tables, "mill", days_quiet=91)
    world.play("roof", "deleted")
    world.play("fleet", "won")

    assert summary(run(workflow)) == ("ok", {"closed": 5})
    assert closed(tables) == {
        "roof": "deleted",
        "fleet": "won",
        "barn": "lost",
        "kiosk": "out of scope",
        "mill": "exhausted",
    }
    world.play("kiosk", "proposal")
    assert (summary(run(workflow)), world.tasks) == (("ok", {"registered": 1}), [])


@pytest.mark.parametrize(("due", "others"), [(["audit"], {}), (["audit", "roof"], {"created": 1})])
def test_a_500_skips_just_that_deal_and_gives_partial(workflow, world, tables, due, others):
    watch_all(tables, *due)
    world.play("audit", "broken")

    assert summary(run(workflow)) == ("partial", {"skipped": 1} | others)
    assert (closed(tables), steps_of(tables, "audit", "task_id")) == ({}, [None] * 3)


@pytest.mark.parametrize(
    ("answer", "outcome"), [((503, {}), "partial"), ((200, {"total": 0, "list": []}), "ok")]
)
def test_a_failed_or_empty_list_closes_nothing(workflow, world, tables, answer, outcome):
    watch_all(tables, "roof")
    # Were these two looked at, their 404 would close them.
    del world.deals["fleet"], world.deals["audit"]
    world.meddle = lambda method, path: path == "/crm/deals" and answer

    assert (summary(run(workflow)), closed(tables)) == ((outcome, {"created": 1}), {})


def test_a_deal_that_the_list_missed_gets_no_early_task(workflow, world, tables):
    watch(tables, "roof", "fleet")
    world.meddle = lambda method, path: path == "/crm/deals" and (200, {"total": 1, "list": [{"id": "roof"}]})

    assert (summary(run(workflow)), closed(tables), world.tasks) == (("ok", {}), {}, [])


def test_a_missing_tracker_field_fails_the_run_loudly(workflow, world, tables):
    watch_all(tables, "roof")
    world.fields.clear()

    finished = run(workflow)

    assert (finished.status, world.tasks) == ("Failed", [])
    assert "The tracker has no text field called Deal" in finished.execution.error_message


def test_a_deal_gets_one_task_a_run_however_many_it_missed(workflow, world, tables):
    watch_all(tables, "roof")
    first_due = steps_of(tables, "roof", "due_on")[0]

    assert [summary(run(workflow)) for _ in range(2)] == [("ok", {"created": 1})] * 2
    assert steps_of(tables, "roof", "task_id") == ["T-1", "T-2", None]
    assert world.tasks[0]["title"] == f"Follow-up 1: Solar roof (overdue since {first_due})"
    assert world.tasks[0]["fields"] == [{"id": "f1", "value": "roof"}]


def test_activity_resets_the_clock_once_and_a_planned_call_does_not(workflow, world, tables):
    watch(tables, "roof", "fleet", "audit")
    tables.execute("UPDATE watches SET quiet_since = '2026-12-01'; UPDATE steps SET due_on = '2026-12-09'")
    tables.execute("UPDATE steps SET due_on = '2027-02-01' WHERE number > 1")
    world.history = {
        "roof": [
            {"dateStart": "2026-12-02T10:00:00Z"},
            {"dateStart": None, "dateSent": "2026-12-23T08:00:00Z"},
        ],
        "fleet": [{"dateStart": "2026-12-22T10:00:00.123+01:00"}],
        "audit": [{"dateStart": "2026-11-30T10:00:00Z"}, {"dateStart": "2027-03-01T10:00:00Z"}],
    }

    assert summary(run(workflow, datetime(2026, 12, 28, 9, tzinfo=UTC))) == ("ok", {"reset": 2, "created": 1})
    assert steps_of(tables, "roof", "due_on") == ["2026-12-31", "2027-01-13", "2027-01-26"]
    assert summary(run(workflow, datetime(2026, 12, 31, 9, tzinfo=UTC))) == ("ok", {"created": 2})


def test_a_worker_killed_after_the_tracker_made_the_task_leaves_exactly_one(
    workflow, world, tables, tmp_path
):
    watch_all(tables)
    tables.execute(
        "UPDATE steps SET due_on = current_date - 1 WHERE id = %s", steps_of(tables, "roof", "steps.id")[:1]
    )
    # A real worker watches the schedule, which must not start a run of its own here.
    workflow.versions.update(definition_json=workflow.latest.definition_json.replace("* * 1-5", "29 2 *"))
    killed = threading.Event()
    world.meddle = lambda method, path: method == "POST" and killed.wait(120) and None
    with closing(Installation(tmp_path, migrated=False)) as site:
        database = settings.POSTGRES.url(connection.settings_dict["NAME"])
        site.configure(HOME=django_settings.NODEPILOT_HOME, DATABASE_URL=database, LEASE_SECONDS=4)
        interrupted = verbs.start(None, workflow)
        worker = site.start("worker")
        wait_until(lambda: world.tasks, 120, "the task")
        worker.kill_all()
        killed.set()
        assert (OnceKey.objects.get().state, steps_of(tables, "roof", "task_id")[0]) == ("claimed", None)

        site.start("worker")

        assert summary(finish(interrupted)) == ("ok", {"created": 1})
        assert summary(finish(verbs.start(None, workflow))) == ("ok", {})

    assert ([task["id"] for task in world.tasks], steps_of(tables, "roof", "task_id")[0]) == (["T-1"], "T-1")
    assert Step.objects.get(node_id="create").reason.startswith("Adopted")


def test_three_partial_runs_send_one_warning_and_recovery_one_all_clear(workflow, world, tables, settings):
    watch_all(tables)
    make_rule(workflow, runs=3)
    seen = []
    with SmtpServer() as smtp:
        smtp.use(settings)
        for is_down in (True, True, True, True, False, False):
            world.meddle = (lambda *_: (503, {})) if is_down else None
            outcome = run(workflow).execution.outcome
            evaluate()
            send_due()
            seen.append((outcome, len(smtp.mails)))

    assert seen == [("partial", 0), ("partial", 0), ("partial", 1), ("partial", 1), ("ok", 2), ("ok", 2)]
    assert events() == ["alert", "allClear"]
    assert all(workflow.name in mail.message["Subject"] for mail in smtp.mails)
