import random
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from executions.alerts import feed
from executions.alerts.access import visible_incidents
from executions.alerts.evaluation import evaluate
from executions.alerts.incidents import forget_old_incidents
from executions.alerts.verbs import delete_rule, save_rule
from executions.models import Execution
from executions.models.alerts import AlertIncident, AlertMark, AlertRule
from nodepilot.core.errors import Conflict
from tests.support.alerts import ended, events, later, make_rule
from tests.support.api import stored_credential, stored_folder, stored_machine, stored_run, stored_workflow
from tests.support.definitions import chain, node
from tests.support.racing import all_at_once
from triggers.models.sources import TriggerSource, WatcherLease
from workflows.models import Credential, Folder
from workflows.rights import Rights
from workflows.verbs.folders import move_workflow
from workflows.verbs.grants import grant
from workflows.verbs.publishing import disable

pytestmark = [pytest.mark.django_db, pytest.mark.postgresql]

BOTH = ["alert", "allClear"]


@pytest.fixture
def workflow():
    return stored_workflow()


def test_a_streak_sends_one_alert_and_one_all_clear(workflow):
    make_rule(workflow)
    ended(workflow, "partial", "failed", "ok", "partial", "", "cancelled", "failed")
    assert events() == []

    third = ended(workflow, "failed", error_message="No CRM.")
    assert events() == ["alert"]
    ended(workflow, "failed", "", "partial")
    assert events(later(seconds=20)) == ["alert"]

    ended(workflow, "ok", "ok")
    assert events() == BOTH
    incident = AlertIncident.objects.get()
    assert incident.summary == "'Report' failed or succeeded only in part 3 times in a row."
    assert (incident.run_id, incident.detail) == (third.pk, "No CRM.")


@pytest.mark.parametrize(
    "fields", [{"mode": "draft"}, {"mode": "debug"}, {"mode": "test"}, {"scope": '["loop"]'}]
)
def test_runs_outside_production_neither_make_nor_end_a_streak(workflow, fields):
    make_rule(workflow, runs=1)
    ended(workflow, "failed", **fields)
    assert events() == []

    ended(workflow, "failed")
    ended(workflow, "ok", **fields)
    assert events() == ["alert"]


@pytest.mark.parametrize("seed", range(4))
def test_the_incidents_do_not_depend_on_when_evaluation_happens(workflow, monkeypatch, seed):
    monkeypatch.setattr(feed, "RUNS_PER_BATCH", 7)
    chance, is_bad = random.Random(seed), ("failed", "partial")[: 1 + seed % 2]
    make_rule(workflow, runs=2, partial_is_bad="partial" in is_bad)
    streak, expected = 0, []
    for outcome in chance.choices(["ok", "partial", "failed", "failed", "", "cancelled"], k=50):
        ended(workflow, outcome)
        if outcome in is_bad:
            streak += 1
            expected += ["alert"] * (streak == 2)
        elif outcome in ("ok", "partial"):
            streak, expected = 0, expected + ["allClear"] * (streak >= 2)
        if chance.random() < seed / 10:
            evaluate()

    assert events() == expected != []


def test_a_run_counts_once_however_long_it_took_and_however_late_its_end_is_stored(workflow):
    old = stored_run(workflow, "Running", created_at=later(days=-3))
    ended(workflow, "failed")
    make_rule(workflow, runs=3)
    new = stored_run(workflow, "Running")
    ended(workflow, "failed")
    for minutes in (0, 3, 6, 9):
        evaluate(later(minutes=minutes))
    assert AlertMark.objects.count() == 2

    for run, expected in ((old, []), (new, ["alert"])):
        Execution.objects.filter(pk=run.pk).update(
            status="Failed", outcome="failed", completed_at=timezone.now()
        )
        assert events(later(minutes=9)) == events(later(minutes=12)) == expected
    assert not AlertMark.objects.filter(is_awaited=True).exists()


def test_clusters_that_evaluate_at_once_open_and_close_one_incident(transactional_db, workflow):
    make_rule(workflow)
    for outcomes in (["failed"] * 2, ["ok"], ["failed"] * 3, ["ok"]):
        ended(workflow, *outcomes)
        all_at_once([evaluate] * 4)

    assert events() == BOTH


def test_an_idle_evaluation_only_reads_a_little(workflow, django_assert_num_queries):
    with django_assert_num_queries(1):
        evaluate()
    make_rule(workflow)
    evaluate(now := timezone.now())
    with django_assert_num_queries(4):
        evaluate(now)


def test_a_check_makes_no_more_queries_for_many_rules_than_for_a_few(workflow):
    counts = []
    for round in (1, 2):
        for condition in AlertRule.Condition.values:
            make_rule(workflow, condition, seconds=3600)
            make_rule(workflow.folder, condition, seconds=3600)
        evaluate()
        with CaptureQueriesContext(connection) as queries:
            evaluate(later(seconds=20 * round))
        counts.append(len(queries))

    assert counts[0] == counts[1]


def test_a_rule_that_breaks_does_not_silence_the_others(workflow, caplog):
    AlertRule.objects.filter(pk=make_rule(workflow, name="Broken").pk).update(condition="unknown")
    make_rule(workflow, runs=1)
    ended(workflow, "failed")

    assert events() == ["alert"]
    assert "'Broken' could not be evaluated" in caplog.text


def test_counting_resumes_after_a_clock_that_was_ahead_is_put_right(workflow):
    make_rule(workflow, runs=1)
    for days in (1, 2):
        evaluate(later(days=days))
    ended(workflow, "failed")

    assert events() == ["alert"]


def test_a_folder_rule_watches_each_workflow_below_it_apart(workflow):
    top = stored_folder("Top")
    first, second = stored_workflow("A", folder=top), stored_workflow("B", folder=stored_folder("Sub", top))
    make_rule(top, runs=2)
    for each in (workflow, workflow, first, second):
        ended(each, "failed")
    assert events() == []

    ended(second, "failed")
    assert events() == ["alert"]
    move_workflow(None, second, workflow.folder)
    assert events(later(seconds=20)) == BOTH
    assert "no longer watches" in AlertIncident.objects.get(workflow=second).resolution


def test_no_success_within_the_period(workflow):
    make_rule(workflow, "noSuccess", seconds=3600)
    assert events() == []
    ended(workflow, "ok", completed_at=later(minutes=30))
    ended(workflow, "partial", "failed", completed_at=later(minutes=80))
    assert events(later(minutes=85)) == []
    assert events(later(minutes=95)) == events(later(hours=9)) == ["alert"]

    ended(workflow, "ok", created_at=later(hours=10), completed_at=later(hours=10))
    assert events(later(hours=10)) == BOTH
    # A gap that nobody was there to see.
    ended(workflow, "ok", created_at=later(hours=20), completed_at=later(hours=20))
    assert events(later(hours=20)) == BOTH * 2


def test_a_disabled_workflow_is_missed_by_its_own_rule_but_not_by_its_folders(workflow):
    own = make_rule(workflow, "noSuccess", seconds=60)
    make_rule(workflow.folder, "noSuccess", seconds=60)
    disable(None, workflow)
    evaluate()
    evaluate(later(minutes=2))

    assert list(AlertIncident.objects.values_list("rule", "detail")) == [(own.pk, "It is disabled.")]


def test_runs_that_take_too_long_make_one_incident_until_the_last_has_ended(workflow):
    make_rule(workflow, "longRun", seconds=600)
    first, second = (stored_run(workflow, "Running", admitted_at=timezone.now()) for _ in range(2))
    assert events(later(minutes=9)) == []
    assert events(later(minutes=11)) == ["alert"]

    for run, minutes, expected in ((first, 12, ["alert"]), (second, 13, BOTH)):
        Execution.objects.filter(pk=run.pk).update(status="Succeeded", completed_at=later(minutes=minutes))
        assert events(later(minutes=minutes)) == expected

    ended(
        workflow,
        "ok",
        created_at=later(minutes=14),
        admitted_at=later(minutes=14),
        completed_at=later(minutes=30),
    )
    assert events(later(minutes=31)) == BOTH * 2


def test_a_run_that_no_worker_takes_is_too_long_as_well(workflow):
    make_rule(workflow, "longRun", seconds=60)
    stored_run(workflow, "Pending")
    evaluate(later(minutes=2))

    assert (
        AlertIncident.objects.get().summary == "A run of 'Report' has been waiting to start for over 1 min."
    )


def test_a_held_credential_alerts_the_rules_whose_workflows_use_it(workflow, make_user):
    credential, team = stored_credential(), stored_folder()
    stored_machine("Web", default_credential=credential)
    script = {"script": "1"}
    by_id = stored_workflow(
        "A", chain(node("s", "runScript", script, credentialId=str(credential.pk))), folder=team
    )
    by_machine = stored_workflow(
        "B", chain(node("s", "runScript", script, targetMachineId="web")), folder=team
    )
    manager = make_user(None)
    grant(None, by_id, manager, "manage")
    for name, scope in {
        "other": workflow,
        "machine": by_machine,
        "team": team,
        "all": Folder.objects.get(parent=None),
    }.items():
        make_rule(scope, "credentialOnHold", name=name)
    make_rule(by_id, "credentialOnHold", name="id", by=manager)
    Credential.objects.update(held_at=timezone.now(), hold_reason="Wrong password.")
    evaluate()

    found = {each.rule.name: each for each in AlertIncident.objects.all()}
    assert found.keys() == {"id", "machine", "team", "all"}
    assert found["team"].detail == "Wrong password.\nUsed by 'A', 'B'."
    assert [each.summary for each in visible_incidents(Rights(manager)).filter(closed_at=None)] == [
        f"The credential {credential.pk} is on hold."
    ]
    Credential.objects.update(held_at=None)
    assert events(later(seconds=20)) == ["alert"] * 4 + ["allClear"] * 4


@pytest.fixture
def scheduled():
    return stored_workflow("Hourly", chain(node("clock", "scheduleTrigger", {"cronExpression": "0 * * * *"})))


def watcher_leads():
    return WatcherLease.objects.create(cluster="default", is_leader=True, expires_at=later(days=1))


def test_a_failing_trigger_alerts_after_the_grace_period(scheduled):
    watcher_leads()
    make_rule(scheduled, "unhealthyTrigger", seconds=60)
    TriggerSource.objects.update(health="failing", failing_since=timezone.now(), last_error="Gone.")
    assert events() == []
    assert events(later(minutes=2)) == ["alert"]

    TriggerSource.objects.update(health="healthy", failing_since=None)
    assert events(later(minutes=3)) == BOTH
    assert AlertIncident.objects.get().detail == "Gone."


def test_a_failover_is_no_incident_but_a_cluster_that_stays_away_is(scheduled):
    make_rule(scheduled, "unhealthyTrigger")
    assert events() == []
    lease = watcher_leads()
    assert events(later(seconds=30)) == []
    lease.delete()

    assert events(later(seconds=70)) == []
    assert events(later(seconds=140)) == ["alert"]


def test_a_rule_is_suspended_while_its_author_does_not_manage_the_workflow(workflow, make_user):
    author = make_user(None)
    grant(None, workflow, author, "manage")
    rule = make_rule(workflow, runs=1, by=author)
    grant(None, workflow, author, "view")
    ended(workflow, "failed")
    assert events() == ["alert"]
    author.delete()
    ended(workflow, "failed")
    assert events() == ["alert"]
    assert AlertIncident.objects.get().summary == "The alert rule 'Watch' is suspended, and watches nothing."

    save_rule(make_user("Admin"), rule)
    ended(workflow, "failed")
    assert events() == [*BOTH, "alert"]


def test_successes_that_a_suspended_rule_missed_raise_no_false_alarm(workflow, make_user):
    author = make_user(None)
    grant(None, workflow, author, "manage")
    make_rule(workflow, "noSuccess", seconds=60, by=author)
    evaluate()
    grant(None, workflow, author, "view")
    ended(workflow, "ok", completed_at=later(seconds=50))
    evaluate(later(seconds=50))

    grant(None, workflow, author, "manage")

    assert events(later(seconds=70)) == BOTH
    assert not AlertIncident.objects.filter(workflow=workflow).exists()


def test_switching_a_rule_off_sends_the_all_clear_and_old_incidents_are_forgotten(workflow):
    rule = make_rule(workflow, runs=1)
    ended(workflow, "failed")
    evaluate()
    AlertIncident.objects.update(opened_at=later(days=-100))
    forget_old_incidents()
    with pytest.raises(Conflict, match="Switch the rule off first"):
        delete_rule(None, rule)

    rule.is_enabled = False
    save_rule(None, rule)
    forget_old_incidents()
    assert events() == BOTH

    AlertIncident.objects.update(closed_at=timezone.now() - timedelta(days=91))
    forget_old_incidents()
    assert events() == []
