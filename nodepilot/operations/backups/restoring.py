"""Builds the tables as they were at the backup, fills them, and migrates them as an upgrade would.

All of it is one transaction, so whatever goes wrong leaves the database empty.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import Error, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model
from django.utils import timezone

from executions.engine.storage import lifecycle
from executions.models import DriverLease, Execution
from nodepilot.core.crypto import cipher
from nodepilot.core.errors import Refusal
from nodepilot.core.models import AuditEntry, ClusterHeartbeat
from nodepilot.operations.backups import envelope, tables
from nodepilot.operations.backups.writing import Contents
from nodepilot.operations.keys import encrypted_places
from nodepilot.server.preparing import one_process_at_a_time
from triggers.models.sources import WatcherLease

_BYTES_PER_BATCH = 1024 * 1024

Batch = tuple[str, list[str], list[tables.Row]]
"""A model's label, its columns, and some rows."""


@dataclass
class Backup:
    release: str
    made_at: datetime
    migrations: list[tables.Migration]
    keys: list[str] = field(repr=False)
    contents: Contents = field(default_factory=Contents)
    live_runs: int = 0


def check_backup(path: Path, passphrase: str) -> Backup:
    """Reads all of it, and touches no database."""
    with _opened(path, passphrase) as (backup, batches):
        for label, _, rows in batches:
            backup.contents.rows[label] += len(rows)
    return backup


def restore_backup(path: Path, passphrase: str, *, cancel_live_runs: bool = False) -> Backup:
    cipher()
    with _opened(path, passphrase) as (backup, batches), one_process_at_a_time():
        if connection.introspection.table_names():
            raise Refusal(
                f"The database {connection.settings_dict['NAME']} has tables already, and is left as it is. "
                "Restore into a new NODEPILOT_HOME, or into a new, empty PostgreSQL database."
            )
        try:
            # SQLite alters tables only while it checks no foreign keys, which cannot change in a transaction.
            with connection.constraint_checks_disabled(), transaction.atomic():
                _fill(_make_tables(backup), backup, batches)
                _upgrade()
                _forget_processes()
                _settle_live_runs(backup, cancel=cancel_live_runs)
                detail = f"made at {backup.made_at:%Y-%m-%d %H:%M:%S} UTC by release {backup.release}"
                AuditEntry.objects.create(action="backup.restore", object_name=path.name, detail=detail)
        except Error as error:
            raise _not_taken("the backup", error) from None
    return backup


@contextmanager
def _opened(path: Path, passphrase: str) -> Iterator[tuple[Backup, Iterator[Batch]]]:
    try:
        with path.open("rb") as file:
            lines = envelope.read(file, passphrase)
            manifest = json.loads(next(lines))
            migrations = [(app, name) for app, name in manifest["migrations"]]
            made_at = datetime.fromisoformat(manifest["madeAt"])
            yield Backup(manifest["release"], made_at, migrations, manifest["keys"]), _batches(lines)
    except OSError as error:
        raise Refusal(f"{error.filename or path}: {error.strerror}.") from None


def _batches(lines: Iterator[bytes]) -> Iterator[Batch]:
    heading: dict[str, Any] = {}
    rows: list[tables.Row] = []
    size = 0
    for line in lines:
        record = json.loads(line)
        if rows and (isinstance(record, dict) or size >= _BYTES_PER_BATCH):
            yield heading["table"], heading["columns"], rows
            rows, size = [], 0
        if isinstance(record, dict):
            heading = record
        else:
            rows.append(record)
            size += len(line)
    if rows:
        yield heading["table"], heading["columns"], rows


def _executor() -> MigrationExecutor:
    def settle_constraints(action: str, *_: Any) -> None:
        # As the commit after each migration would. PostgreSQL alters no table that has checks pending, and
        # a migration may have switched off the deferring that rows in any order need.
        if action == "apply_success" and connection.vendor == "postgresql":
            connection.check_constraints()

    return MigrationExecutor(connection, settle_constraints)


def _make_tables(backup: Backup) -> dict[str, type[Model]]:
    """Without `post_migrate`, so content types, permissions and roles come from the backup with their ids."""
    executor = _executor()
    if unknown := tables.unknown_migrations(executor.loader, backup.migrations):
        raise Refusal(
            f"The backup was made by a newer release ({backup.release}, with the migration {unknown[0]}). "
            "Restore it with that release or a later one."
        )
    whole = executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)
    plan = [(each, False) for each, _ in whole if (each.app_label, each.name) in backup.migrations]
    models = tables.models_of(executor.migrate(backup.migrations, plan))
    with connection.cursor() as cursor:
        # Some migrations add rows.
        for model in models.values():
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(model._meta.db_table)}")
    return models


def _fill(models: dict[str, type[Model]], backup: Backup, batches: Iterator[Batch]) -> None:
    # Secrets move to this installation's key, so no key file has to change along with the database.
    keys = MultiFernet([Fernet(key) for key in (*settings.NODEPILOT_ENCRYPTION_KEYS, *backup.keys)])
    for label, columns, rows in batches:
        places_in = encrypted_places(label, columns)
        for row in rows:
            for place in places_in(row):
                try:
                    row[place] = keys.rotate(row[place]).decode()
                except InvalidToken:
                    backup.contents.unreadable += 1
        try:
            tables.insert_rows(models[label], columns, rows)
        except Error as error:
            raise _not_taken(f"a row of {models[label]._meta.db_table}", error) from None
        backup.contents.rows[label] += len(rows)
    connection.check_constraints()
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)


def _upgrade() -> None:
    executor = _executor()
    executor.migrate(executor.loader.graph.leaf_nodes())
    # Only `post_migrate` is left for it: new permissions, the roles and the audit log's guard.
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def _forget_processes() -> None:
    Execution.objects.filter(owner__isnull=False).update(owner=None, wake_at=timezone.now())
    for model in (DriverLease, WatcherLease, ClusterHeartbeat):
        model.objects.all().delete()


def _settle_live_runs(backup: Backup, *, cancel: bool) -> None:
    backup.live_runs = Execution.objects.live().count()
    if cancel:
        lifecycle.cancel_runs(Execution.objects.all(), "Cancelled when a backup was restored.")


def _not_taken(what: str, error: Error) -> Refusal:
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    return Refusal(f"The database did not take {what}: {cause}. Nothing was restored.")
