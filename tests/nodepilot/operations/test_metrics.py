from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from executions.models import Execution
from executions.models.totals import CountedRun
from nodepilot.operations.metrics import totals
from nodepilot.operations.retention import prune
from tests.support import alerts
from tests.support.api import stored_machine, stored_run, stored_step, stored_workflow

pytestmark = pytest.mark.postgresql


@pytest.fixture
def scrape(db, client, settings):
    settings.NODEPILOT_METRICS_TOKEN = "token"

    def scrape():
        text = client.get("/metrics", headers={"Authorization": "Bearer token"}).content.decode()
        return {
            (
                each.name.removeprefix("nodepilot_"),
                *(v for k, v in sorted(each.labels.items()) if "_id" not in k),
            ): each.value
            for family in text_string_to_metric_families(text)
            for each in family.samples
        }

    return scrape


def test_counters_count_each_run_once_and_outlive_it(scrape, settings, monkeypatch):
    monkeypatch.setattr(totals, "_RUNS_PER_BATCH", 2)
    workflow, machine, now = stored_workflow('Say "hi"'), stored_machine(), timezone.now()
    assert scrape()["runs_total", "failed", workflow.name] == 0
    run = alerts.ended(workflow, "ok", "ok", "", "failed", completed_at=now)
    Execution.objects.filter(pk=run.pk).update(admitted_at=now - timedelta(seconds=10))
    stored_step(
        run, "a", "Failed", machine_id=machine.pk, started_at=now - timedelta(seconds=2), completed_at=now
    )
    stored_step(alerts.ended(workflow, "ok", parent=run, scope='["each"]'), "body")
    scrape()
    # Its worker stored it late.
    alerts.ended(workflow, "ok", completed_at=now - timedelta(seconds=30))
    expected = {
        ("runs_total", "ok", workflow.name): 3,
        ("runs_total", "failed", workflow.name): 1,
        ("runs_total", "skipped", workflow.name): 1,
        ("steps_total", "succeeded", "log"): 1,
        ("steps_seconds_total", "failed", "log"): 2,
        ("winrm_steps_total", "web", "failed"): 1,
        ("run_duration_seconds_bucket", "5.0"): 0,
        ("run_duration_seconds_bucket", "15.0"): 1,
        ("run_duration_seconds_sum",): 10,
    }
    assert scrape().items() >= expected.items()

    settings.NODEPILOT_KEEP_RUNS_DAYS = 1
    alerts.ended(workflow, "cancelled")
    monkeypatch.setattr(timezone, "now", lambda: now + timedelta(2))
    assert prune() == {}
    scrape()
    scrape()
    assert prune() == {"runs": 7}
    assert scrape().items() >= (expected | {("runs_total", "cancelled", workflow.name): 1}).items()
    assert not CountedRun.objects.exists()


def test_the_backlog_is_what_is_due_and_has_no_worker(scrape):
    workflow, now = stored_workflow(), timezone.now()
    stored_run(workflow, "Pending", wake_at=now - timedelta(minutes=2))
    stored_run(workflow, "Pending", queued_at=now)
    stored_run(workflow, "Running", wake_at=now + timedelta(hours=1))

    found = scrape()

    assert [found[name, "default"] for name in ("backlog_runs", "runs_queued", "workers")] == [1, 1, 0]
    assert found["backlog_oldest_seconds", "default"] >= 120
    assert found["runs_live", "default", "Pending"] == 2


def test_a_database_that_takes_no_writes_can_still_be_scraped(scrape, monkeypatch):
    def full(*_):
        raise OperationalError("database or disk is full")

    alerts.ended(workflow := stored_workflow(), "ok")
    with monkeypatch.context() as patch:
        patch.setattr(totals, "_add", full)
        assert scrape()["workers", "default"] == 0

    assert scrape()["runs_total", "ok", workflow.name] == 1
