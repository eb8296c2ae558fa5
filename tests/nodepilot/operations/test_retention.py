from contextlib import closing
from datetime import timedelta

import pytest
from django.db import IntegrityError, connection, transaction
from django.utils import timezone
from django_q.models import Task

from executions.cluster.chores import with_housekeeping
from executions.engine.storage import deleting
from executions.models import Execution, OnceKey, Step
from executions.models.agents import AgentEvent, AgentRun
from executions.models.alerts import AlertScan
from nodepilot.core import bulk
from nodepilot.core.models import AuditEntry
from nodepilot.operations.retention import prune
from tests.support import alerts
from tests.support.api import stored_run, stored_step, stored_workflow
from workflows.models.import_report import ImportReport

pytestmark = pytest.mark.postgresql


def ago(days):
    return timezone.now() - timedelta(days)


@pytest.fixture
def workflow(db, settings, monkeypatch):
    monkeypatch.setattr(bulk, "_PAUSE_SECONDS", 0)
    settings.NODEPILOT_KEEP_RUNS_DAYS = 30
    return stored_workflow()


def old(workflow, status="Succeeded", **fields):
    return stored_run(workflow, status, **{"created_at": ago(40), "completed_at": ago(40)} | fields)


def live(workflow, **fields):
    return stored_run(workflow, "Running", created_at=ago(40), **fields)


def test_by_default_only_leftovers_go(db):
    old(stored_workflow(), created_at=ago(4000), completed_at=ago(4000))
    AuditEntry.objects.create(at=ago(4000), action="x")
    for is_preview, days in ((True, 2), (True, 0), (False, 4000)):
        ImportReport.objects.create(is_preview=is_preview, created_at=ago(days))
    for days in (1, 31):
        Task.objects.create(id=str(days), name=str(days), started=ago(days), stopped=ago(days), success=False)

    assert prune() == {"import previews": 1, "task results": 1}


def test_a_run_goes_with_all_that_belongs_to_it_but_its_once_keys(workflow):
    run = old(workflow)
    stored_step(run, "agent")
    AgentEvent.objects.create(run=AgentRun.objects.create(execution=run, position=0), sequence=1)
    old(workflow, parent=old(workflow, parent=run))
    old(workflow, resumes=old(workflow, resumes=run))
    OnceKey.objects.create(workflow=workflow, state="done", run_id=run.pk)
    ImportReport.objects.create(created_at=ago(31))

    assert prune() == {"runs": 5, "import reports": 1}
    assert (Step.objects.count(), AgentEvent.objects.count(), OnceKey.objects.count()) == (0, 0, 1)


def test_what_is_still_needed_is_spared(workflow):
    old(workflow, parent=old(workflow, parent=live(workflow)))
    live(workflow, parent=old(workflow, parent=old(workflow)), is_detached=True)
    resumed = old(workflow, "Failed", resumes=old(workflow, "Failed"))
    old(workflow, parent=resumed)
    live(workflow, resumes=resumed)
    old(workflow, parent=old(workflow, "Failed", completed_at=ago(29)))
    OnceKey.objects.create(workflow=workflow, state="unknown", run_id=old(workflow).pk)
    spared = set(Execution.objects.all())
    old(workflow)

    assert prune() == {"runs": 1}
    assert set(Execution.objects.all()) == spared


def test_a_run_stays_until_the_alert_rules_have_read_it_and_while_its_incident_is_open(workflow):
    rule = alerts.make_rule(workflow, runs=1)
    type(rule).objects.update(armed_at=ago(50))
    AlertScan.objects.update(since=ago(50), next_since=ago(50))
    old(workflow, "Failed", outcome="failed")
    assert prune() == {}

    assert alerts.events() == alerts.events(alerts.later(minutes=5)) == ["alert"]
    AlertScan.objects.update(since=ago(0))
    assert prune() == {}

    rule.incidents.update(closed_at=ago(0))
    assert prune() == {"runs": 1}


def test_one_batch_is_small(workflow, monkeypatch):
    monkeypatch.setattr(deleting, "STEPS_PER_BATCH", 5)
    workflow.versions.update(activity_count=2)
    for _ in range(7):
        old(workflow)

    assert prune(seconds=0) == {"runs": 3}


def test_the_audit_log_notes_its_pruning_and_stays_append_only(workflow, settings):
    settings.NODEPILOT_KEEP_AUDIT_DAYS = 365
    for days in (364, 367, 368):
        AuditEntry.objects.create(at=ago(days), action="old")

    assert prune() == {"audit entries": 2}
    assert AuditEntry.objects.get(action="audit.prune").detail.startswith("2 entries from before")
    with pytest.raises(IntegrityError), transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {AuditEntry._meta.db_table}")


def test_with_housekeeping_the_rows_level_off(workflow, settings, monkeypatch):
    settings.NODEPILOT_KEEP_RUNS_DAYS = 3
    start, sizes = timezone.now(), []
    for day in range(8):
        now = start + timedelta(day)
        monkeypatch.setattr(timezone, "now", lambda now=now: now)
        for _ in range(3):
            stored_step(stored_run(workflow, created_at=now, completed_at=now), "tell")
        with_housekeeping.run()
        sizes.append(Step.objects.count())

    assert sizes == [3, 6, 9, 12, 12, 12, 12, 12]


@pytest.mark.only_postgresql
def test_pruning_the_audit_log_does_not_wait_for_a_backup(transactional_db, settings):
    settings.NODEPILOT_KEEP_AUDIT_DAYS = 1
    AuditEntry.objects.create(at=ago(3), action="old")

    with closing(connection.copy()) as backup, backup.cursor() as cursor:
        cursor.execute(f"BEGIN; SELECT * FROM {AuditEntry._meta.db_table}")
        assert prune() == {}
        cursor.execute("ROLLBACK")

    assert prune() == {"audit entries": 1}
