import io
import json
import shutil
import uuid
from datetime import timedelta
from types import SimpleNamespace

import pytest
from cryptography.fernet import Fernet
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from nodepilot.core.models import ClusterHeartbeat
from tests.support.api import stored_credential, stored_workflow
from tests.support.databases import other_database
from tests.support.definitions import chain, node
from tests.support.engine import publish

pytestmark = pytest.mark.postgresql


def doctor():
    """The exit code, and the findings that are not ok by their check."""
    out, code = io.StringIO(), 0
    try:
        call_command("doctor", "--json", stdout=out)
    except SystemExit as stop:
        code = stop.code
    found = {}
    for each in json.loads(out.getvalue())["findings"]:
        if each["level"] != "ok":
            assert each["advice"]
            found[each["check"]] = found.get(each["check"], "") + "{level}: {message} {advice}\n".format(
                **each
            )
    return code, found


@pytest.fixture
def no_powershell(monkeypatch):
    monkeypatch.setenv("NODEPILOT_PWSH", "no-such-program")


def test_a_sound_installation_has_no_error(db, settings, monkeypatch):
    monkeypatch.delenv("NODEPILOT_TEST_DATABASE", raising=False)
    monkeypatch.delenv("NODEPILOT_TEST_ALL", raising=False)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**40))
    settings.NODEPILOT_KEEP_RUNS_DAYS = settings.NODEPILOT_KEEP_AUDIT_DAYS = 90
    stored_credential()
    seen_at = timezone.now() + timedelta(minutes=5)
    ClusterHeartbeat.objects.create(id=uuid.uuid4(), name="default", pid=1, seen_at=seen_at)

    code, found = doctor()

    if connection.vendor == "postgresql":
        assert "fsync off" in found.pop("database")
    assert (code, found) == (0, {})


def test_each_fault_is_named_with_what_to_do(db, settings, monkeypatch, no_powershell):
    stored_credential()
    stored_workflow(definition=chain(node("clock", "scheduleTrigger", {"cronExpression": "0 3 * * *"})))
    settings.NODEPILOT_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]
    settings.NODEPILOT_URL = "http://nodepilot.invalid"
    monkeypatch.setenv("NODEPILOT_KEEP_RUN_DAYS", "9")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**20))
    late = timezone.now() + timedelta(hours=1)
    monkeypatch.setattr(timezone, "now", lambda: late)

    code, found = doctor()

    assert code == 1
    assert "nodepilot worker --cluster default" in found["workers"]
    assert "no trigger leader" in found["triggers"]
    assert "1 in credentials" in found["keys"]
    assert "Set NODEPILOT_KEEP_RUNS_DAYS" in found["retention"]
    assert "no-such-program" in found["powershell"]
    assert "Did you mean NODEPILOT_KEEP_RUNS_DAYS?" in found["settings"]
    assert "plain HTTP" in found["settings"]
    assert found["disk"].startswith("error: 1 MiB")
    assert ("clock" in found) == (connection.vendor == "postgresql")


def test_migrations_that_are_missing_or_too_new(db, no_powershell):
    recorder = MigrationRecorder(connection)
    recorder.record_unapplied("sessions", "0001_initial")
    assert "1 migration(s) of this release are not applied" in doctor()[1]["database"]

    recorder.record_applied("executions", "0999_later")
    assert "newer release" in doctor()[1]["database"]


def test_without_a_database_the_host_is_still_checked(transactional_db, tmp_path, no_powershell):
    with other_database(tmp_path):
        code, found = doctor()

    assert (code, "nodepilot serve" in found["database"], "powershell" in found) == (1, True, True)
    assert list(tmp_path.iterdir()) == []


def test_a_database_that_only_reads_is_an_error(transactional_db, no_powershell):
    read_only = {"sqlite": "PRAGMA query_only = on", "postgresql": "SET default_transaction_read_only = on"}
    connection.cursor().execute(read_only[connection.vendor])
    try:
        found = doctor()[1]
    finally:
        connection.close()

    assert "error: The database takes no writes" in found["database"]
    assert "workers" in found


def test_a_published_workflow_that_the_rules_now_refuse_is_named(db, no_powershell):
    publish(chain(node("say", "log", {"message": "{{start.time}}"})), "Nightly", checked=False)

    found = doctor()[1]["workflows"]

    assert found.startswith("error: The published version of 'Nightly' has 1 error. The first: node 'say'")
