import io
import os
import threading
from pathlib import Path

import pytest
from cryptography.fernet import Fernet
from django.apps import apps
from django.contrib.auth.models import Group
from django.core.management import CommandError, call_command
from django.db import IntegrityError, connection
from django.db.migrations.recorder import MigrationRecorder

from executions.models import Execution
from nodepilot.core.crypto import cipher
from nodepilot.core.errors import Refusal
from nodepilot.core.models import AuditEntry
from nodepilot.management.passphrase import read_passphrase
from nodepilot.operations import keys
from nodepilot.operations.backups import envelope, tables
from nodepilot.operations.backups.restoring import check_backup, restore_backup
from nodepilot.operations.backups.writing import LEFT_OUT, write_backup
from nodepilot.operations.keys import encrypted_columns, reencrypt
from tests.support.api import PASSWORD, stored_credential, stored_run, stored_workflow
from tests.support.databases import other_database
from tests.support.everything import store_everything
from workflows.models import Credential

pytestmark = pytest.mark.postgresql

EARLIER = Path(__file__).with_name("releases") / "1" / "backup"
PROCESSES = {
    "executions.driverlease",
    "executions.hostslot",
    "triggers.watcherlease",
    "core.clusterheartbeat",
}


@pytest.fixture(autouse=True)
def _cheap_keys(monkeypatch):
    monkeypatch.setattr(envelope, "COST", 4)
    monkeypatch.setenv("NODEPILOT_BACKUP_PASSPHRASE", PASSWORD)


def all_rows():
    """By model, with whatever is encrypted in plain text. It fails for a value that the keys cannot read."""

    def plain(value):
        return cipher().decrypt(value) if isinstance(value, str) and value.startswith("gAAAAA") else value

    return {
        model._meta.label_lower: [
            {name: plain(value) for name, value in row.items()}
            for row in model._base_manager.order_by("pk").values()
        ]
        for model in apps.get_models(include_auto_created=True)
        if not model._meta.proxy
    }


def test_every_kind_of_object_survives_a_new_key_and_a_restore(transactional_db, tmp_path, settings):
    store_everything(tmp_path)
    before = all_rows()
    assert [label for label, rows in before.items() if not rows] == [], "Add it to store_everything."

    old_keys, new_key = settings.NODEPILOT_ENCRYPTION_KEYS, Fernet.generate_key().decode()
    settings.NODEPILOT_ENCRYPTION_KEYS = [new_key, *old_keys]
    reencrypt()
    settings.NODEPILOT_ENCRYPTION_KEYS = [new_key]
    assert all_rows() == before

    (tmp_path / "backups").mkdir()
    call_command("backup", tmp_path / "backups", stdout=io.StringIO())
    (file,) = (tmp_path / "backups").iterdir()
    assert file.stat().st_mode & 0o077 == 0 or os.name == "nt"

    settings.NODEPILOT_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]
    with other_database(tmp_path):
        call_command("restore", file, stdout=(said := io.StringIO()))
        after = all_rows()
        assert Group.objects.create(name="New").pk > max(row["id"] for row in before["auth.group"])
        with pytest.raises(IntegrityError, match="append-only"), connection.cursor() as cursor:
            cursor.execute(f"DELETE FROM {AuditEntry._meta.db_table}")

    assert "6 run(s) were live then, and carry on" in said.getvalue()
    assert {label for label, rows in after.items() if not rows} == LEFT_OUT | PROCESSES
    (note,) = [row for row in after["core.auditentry"] if row["action"] == "backup.restore"]
    after["core.auditentry"].remove(note)
    for taken, freed in zip(before["executions.execution"], after["executions.execution"], strict=True):
        if taken["owner_id"]:
            assert freed["wake_at"]
            taken.update(owner_id=None, wake_at=freed["wake_at"])
    for label in before.keys() - LEFT_OUT - PROCESSES:
        assert after[label] == before[label], label


def test_key_rotation_knows_every_sealed_column():
    sealed = {(m, f.name) for m in apps.get_models() for f in m._meta.fields if "sealed" in f.name}

    assert sealed < {(rows.model, column) for rows, column in encrypted_columns()}


def test_a_backup_shows_one_moment_and_holds_no_writer_up(transactional_db, tmp_path, monkeypatch):
    workflow, read_rows, writers = stored_workflow(), tables.read_rows, []

    def write():
        stored_run(workflow)
        connection.close()

    def write_then_read(model):
        if not writers:
            writers.append(threading.Thread(target=write))
            writers[0].start()
            writers[0].join()
        return read_rows(model)

    monkeypatch.setattr(tables, "read_rows", write_then_read)
    write_backup(tmp_path / "file", PASSWORD)

    rows = check_backup(tmp_path / "file", PASSWORD).contents.rows
    assert (rows["workflows.workflow"], rows["executions.execution"], Execution.objects.count()) == (1, 0, 1)


def test_the_envelope_keeps_long_and_empty_lines_and_refuses_every_change():
    lines = [b"first", b"", os.urandom(400_000).hex().encode(), b"x" * 2_000_000, b"last"]
    envelope.write(file := io.BytesIO(), "caf\u00e9", lines)
    whole = file.getvalue()
    header, first_chunk = 52, 5 + 256 * 1024 + 16

    assert list(envelope.read(io.BytesIO(whole), "cafe\u0301")) == lines
    for content, passphrase, message in [
        (whole, "cafe", "passphrase is wrong"),
        (b"", "café", "not a NodePilot backup"),
        (b'{"workflows": []}' * 9, "café", "not a NodePilot backup"),
        (whole[:30], "café", "cut off"),
        (whole[: header + first_chunk], "café", "cut off"),
        (whole[:-1], "café", "cut off"),
        (whole + b"\n", "café", "damaged"),
        (whole[:header] + whole[header + first_chunk :], "café", "damaged after byte 52"),
        (whole[:100] + bytes([whole[100] ^ 1]) + whole[101:], "café", "damaged"),
        (whole[:18] + b"\x02" + whole[19:], "café", "newer release"),
        (whole[:19] + b"\x40" + whole[20:], "café", "damaged"),
    ]:
        with pytest.raises(Refusal, match=message):
            list(envelope.read(io.BytesIO(content), passphrase))


def test_a_failed_restore_leaves_nothing_and_the_next_one_works(transactional_db, tmp_path):
    lines = list(envelope.read(io.BytesIO(EARLIER.read_bytes()), PASSWORD))
    for name, content in {
        "whole": lines,
        "cut": [
            *lines,
            b'{"table":"auth.group","columns":["name"]}',
            b'["%s"]' % os.urandom(400_000).hex().encode(),
        ],
        "newer": [lines[0].replace(b"0001_initial", b"0999_later", 1), *lines[1:]],
    }.items():
        with (tmp_path / name).open("wb") as file:
            envelope.write(file, PASSWORD, content)
    os.truncate(tmp_path / "cut", 300_000)
    with pytest.raises(Refusal, match="has tables already"):
        restore_backup(tmp_path / "whole", PASSWORD)

    with other_database(tmp_path):
        for name, message in {"cut": "cut off", "newer": "newer release", "absent": "No such file"}.items():
            with pytest.raises(Refusal, match=message):
                restore_backup(tmp_path / name, PASSWORD)
        if connection.vendor == "sqlite":
            connection.cursor().execute("PRAGMA max_page_count = 10")
            with pytest.raises(Refusal, match=r"disk is full\. Nothing was restored"):
                restore_backup(tmp_path / "whole", PASSWORD)
            connection.close()
        assert connection.introspection.table_names() == []
        with pytest.raises(Refusal, match="is empty"):
            write_backup(tmp_path / "of nothing", PASSWORD)

        assert restore_backup(tmp_path / "whole", PASSWORD, cancel_live_runs=True).live_runs == 3
        assert Execution.objects.filter(status="Cancelled").count() == 3


def test_an_interrupted_restore_says_so_and_leaves_nothing(transactional_db, tmp_path, monkeypatch):
    def press_ctrl_c():
        raise KeyboardInterrupt

    monkeypatch.setattr("nodepilot.operations.backups.restoring._upgrade", press_ctrl_c)

    with other_database(tmp_path):
        with pytest.raises(CommandError, match="Interrupted") as stopped:
            call_command("restore", str(EARLIER))
        assert stopped.value.returncode == 130
        assert connection.introspection.table_names() == []


def test_a_failed_backup_leaves_no_file_and_replaces_none(transactional_db, tmp_path, monkeypatch):
    def write_to_full_disk(file, passphrase, lines):
        file.write(next(iter(lines)))
        raise OSError(28, "No space left on device")

    (tmp_path / "taken").write_text("kept")
    monkeypatch.setattr(envelope, "write", write_to_full_disk)

    for name, message in {"taken": "exists already", "new": "No space left", "no/folder": "No such"}.items():
        with pytest.raises(Refusal, match=message):
            write_backup(tmp_path / name, PASSWORD)
    MigrationRecorder(connection).record_applied("executions", "0999_later")
    try:
        with pytest.raises(Refusal, match="newer release"):
            write_backup(tmp_path / "new", PASSWORD)
    finally:
        MigrationRecorder(connection).record_unapplied("executions", "0999_later")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("taken", "kept")]


def test_a_backup_with_the_wrong_keys_says_so(transactional_db, tmp_path, settings):
    stored_credential()
    settings.NODEPILOT_ENCRYPTION_KEYS = [Fernet.generate_key().decode()]

    with pytest.raises(CommandError, match="No configured key can read 1 encrypted"):
        call_command("backup", tmp_path / "file", stdout=io.StringIO())


def test_the_passphrase_is_the_same_however_its_file_was_saved(tmp_path):
    file = tmp_path / "passphrase"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        file.write_bytes("grüne Wiese 42\r\n".encode(encoding))
        assert read_passphrase(file, is_new=True) == "grüne Wiese 42"
    file.write_text("short")
    with pytest.raises(Refusal, match="12 characters"):
        read_passphrase(file, is_new=True)


def test_a_missing_folder_does_not_turn_into_a_file(tmp_path):
    with pytest.raises(CommandError, match="No such file or directory"):
        call_command("backup", f"{tmp_path}/unmounted/")

    assert list(tmp_path.iterdir()) == []


def test_key_rotation_catches_what_is_written_with_the_old_key_meanwhile(db, settings, monkeypatch):
    old = stored_credential().sealed_password
    settings.NODEPILOT_ENCRYPTION_KEYS = [Fernet.generate_key().decode(), *settings.NODEPILOT_ENCRYPTION_KEYS]
    late_writes = [old]

    def columns_then_a_write():
        yield from encrypted_columns()
        if late_writes:
            Credential.objects.update(sealed_password=late_writes.pop())

    monkeypatch.setattr(keys, "encrypted_columns", columns_then_a_write)
    assert (reencrypt(), reencrypt()) == ((2, {}), (0, {}))

    Credential.objects.update(sealed_password=old)
    late_writes += [old] * 9
    with pytest.raises(Refusal, match="still encrypts with an old key"):
        reencrypt()
