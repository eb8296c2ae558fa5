"""Writes a backup: a manifest, then for each table a heading and its rows. Each is one line of JSON."""

import json
import os
import tempfile
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import Error, connection
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from nodepilot.core.errors import Refusal
from nodepilot.operations.backups import envelope, tables
from nodepilot.operations.keys import encrypted_places, is_readable

LEFT_OUT = {"sessions.session", "core.sentform", "knox.authtoken", "django_q.ormq", "django_q.task"}
"""Sign-ins, sent forms and task messages. They depend on the secret key or on processes that will be gone."""


@dataclass
class Contents:
    rows: Counter[str] = field(default_factory=Counter)
    """By model label."""
    unreadable: int = 0
    """Encrypted values that none of the keys fits."""

    def __str__(self) -> str:
        workflows, runs = self.rows["workflows.workflow"], self.rows["executions.execution"]
        return f"{workflows:,} workflow(s), {runs:,} run(s), {self.rows.total():,} rows in all"


def write_backup(path: Path, passphrase: str) -> Contents:
    """The file appears only when it is whole. Nothing is migrated, so this also precedes an upgrade."""
    if path.exists():
        raise Refusal(f"{path} exists already. Choose another name, or give a folder.")
    contents = Contents()
    try:
        descriptor, draft = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)  # mode 0600
        try:
            with os.fdopen(descriptor, "wb") as file, _snapshot(), closing(_records(contents)) as records:
                envelope.write(file, passphrase, map(_line, records))
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, path)
            _sync_folder(path.parent)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}. No backup was made.") from None
    return contents


def _sync_folder(folder: Path) -> None:
    """Or a power cut could take the new name back. Windows and some network file systems cannot do it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _line(record: Any) -> bytes:
    return json.dumps(record, separators=(",", ":"), default=tables.to_json).encode()


@contextmanager
def _snapshot() -> Iterator[None]:
    """Not `atomic`, which on SQLite would keep everyone else from writing."""
    mode = "ISOLATION LEVEL REPEATABLE READ READ ONLY" if connection.vendor == "postgresql" else "DEFERRED"
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN {mode}")
        try:
            yield
        finally:
            with suppress(Error):
                cursor.execute("ROLLBACK")


def _records(contents: Contents) -> Generator[Any, None, None]:
    loader = MigrationLoader(connection)
    if not loader.applied_migrations:
        raise Refusal(
            f"The database {connection.settings_dict['NAME']} is empty. "
            "Run this with the server's NODEPILOT_HOME and NODEPILOT_DATABASE_URL."
        )
    if unknown := tables.unknown_migrations(loader, loader.applied_migrations):
        raise Refusal(f"A newer release has migrated this database ({unknown[0]}). Back it up with that one.")
    applied = sorted(set(loader.applied_migrations) & set(loader.graph.nodes))
    yield {
        "release": version("nodepilot"),
        "madeAt": timezone.now().isoformat(),
        "migrations": applied,
        "keys": settings.NODEPILOT_ENCRYPTION_KEYS,
    }
    for label, model in tables.models_of(loader.project_state(applied)).items():
        if label in LEFT_OUT:
            continue
        columns = tables.columns_of(model)
        yield {"table": label, "columns": columns}
        places_in = encrypted_places(label, columns)
        with closing(tables.read_rows(model)) as rows:
            for row in rows:
                contents.rows[label] += 1
                contents.unreadable += sum(not is_readable(row[place]) for place in places_in(row))
                yield row
