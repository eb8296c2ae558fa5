"""What each earlier release wrote must open, migrate and carry on."""

import gzip
from datetime import timedelta
from pathlib import Path

import pytest
from django.apps import apps
from django.db import connection
from django.test import Client
from django.utils import timezone

from executions.cluster.inline import driving
from executions.masking.sealing import recover
from executions.models import Execution
from nodepilot.core.crypto import unseal
from nodepilot.core.models import User
from nodepilot.operations.backups.restoring import restore_backup
from nodepilot.server import preparing
from tests.support.api import PASSWORD
from tests.support.databases import other_database
from tests.support.engine import finish
from tests.support.waiting_runs import SECRET, WAIT_SECONDS
from workflows.models import Credential, Machine, Workflow

pytestmark = pytest.mark.postgresql

each_release = pytest.mark.parametrize(
    "release",
    sorted(file.parent for file in Path(__file__).parent.glob("releases/*/backup")),
    ids=lambda path: path.name,
)


@each_release
def test_its_database_migrates_and_carries_on(release, transactional_db, tmp_path, settings):
    if connection.vendor != "sqlite":
        pytest.skip("On PostgreSQL, restoring the backup runs the same migrations on the same rows.")
    settings.NODEPILOT_ENCRYPTION_KEYS = (release / "test-key.txt").read_text().split()
    with other_database(tmp_path):
        with connection.constraint_checks_disabled():
            connection.connection.executescript(
                gzip.decompress((release / "database.sql.gz").read_bytes()).decode()
            )

        preparing.migrate()

        assert_carries_on()


@each_release
def test_its_backup_is_restored_and_carries_on(release, transactional_db, tmp_path):
    with other_database(tmp_path):
        restore_backup(release / "backup", PASSWORD)

        assert_carries_on()


def assert_carries_on():
    for model in apps.get_models():
        assert all(str(row) for row in model._base_manager.all())
    assert unseal(Credential.objects.get().sealed_password) == SECRET
    assert {machine.authentication for machine in Machine.objects.all()} == {"negotiate"}
    colleague, granted = User.objects.get(username="colleague"), Workflow.objects.find("Nächtlich ✓")
    assert colleague.has_perm("run_workflow", granted)
    assert not colleague.has_perm("change_workflow", granted)
    (client := Client()).force_login(colleague, "django.contrib.auth.backends.ModelBackend")
    assert client.get(f"/api/workflows/{granted.pk}").json()["name"] == granted.name
    for workflow in Workflow.objects.filter(is_enabled=True):
        watched = set(workflow.trigger_sources.active().values_list("type", flat=True))
        assert watched == set(workflow.published_version.trigger_types) - {"manualTrigger"}

    waiting = list(Execution.objects.live().filter(parent=None, owner=None, steps__isnull=False).distinct())
    with driving(clock=lambda: timezone.now() + timedelta(seconds=WAIT_SECONDS)):
        ended = {run.workflow.name: finish(run) for run in waiting}

    assert {run.status for run in ended.values()} == {"Succeeded"}
    delayed = ended.pop("Wait").execution
    returned = recover(delayed.return_json, delayed.sealed_return, set())
    assert returned == {"waited": str(WAIT_SECONDS), "said": SECRET}
    assert SECRET not in delayed.return_json
    if cleanup := ended.pop("Cleanup", None):
        assert cleanup.returned == {"did": "deleted", "many": False, "room": "007"}
        assert cleanup["roomy"].status == "Skipped"
    assert "Loop" in ended
    for loop in ended.values():
        assert [each["status"] for each in loop["each"].params["results"]] == ["Succeeded"] * 3
        assert loop.execution.children.count() == 3
