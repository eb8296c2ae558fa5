"""Database triggers that refuse to change or remove audit entries, whichever client asks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connections, transaction

from nodepilot.core.models import APPEND_ONLY, AuditEntry

_TABLE = AuditEntry._meta.db_table
_SQLITE_EVENTS = {
    "update": f"UPDATE ON {_TABLE}",
    "delete": f"DELETE ON {_TABLE}",
    # INSERT OR REPLACE removes the old row without firing the trigger for deletes.
    "replace": f"INSERT ON {_TABLE} "
    f"WHEN EXISTS (SELECT 1 FROM {_TABLE} WHERE id = NEW.id OR rowid = NEW.rowid)",
}
_CREATE = {
    "sqlite": [
        f"CREATE TRIGGER IF NOT EXISTS audit_refuses_{name} BEFORE {event} "
        f"BEGIN SELECT RAISE(ABORT, '{APPEND_ONLY}'); END"
        for name, event in _SQLITE_EVENTS.items()
    ],
    "postgresql": [
        "CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS "
        f"$$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{APPEND_ONLY}'; END $$",
        f"CREATE OR REPLACE TRIGGER audit_refuses_changes BEFORE UPDATE OR DELETE OR TRUNCATE ON {_TABLE} "
        "FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse()",
    ],
}
_DROP = {
    "sqlite": [f"DROP TRIGGER IF EXISTS audit_refuses_{name}" for name in _SQLITE_EVENTS],
    "postgresql": [f"DROP TRIGGER IF EXISTS audit_refuses_changes ON {_TABLE}"],
}


def guard_audit_log(using: str, **_: Any) -> None:
    """Runs after every migration, because SQLite alters a table by rebuilding it without its triggers."""
    _execute(using, _CREATE)


@contextmanager
def audit_log_unguarded(using: str) -> Iterator[None]:
    """In one transaction, so that no other connection ever finds the triggers missing."""
    with transaction.atomic(using):
        _execute(using, _DROP)
        yield
        _execute(using, _CREATE)


def _execute(using: str, statements: dict[str, list[str]]) -> None:
    connection = connections[using]
    if _TABLE in connection.introspection.table_names():
        with connection.cursor() as cursor:
            for statement in statements[connection.vendor]:
                cursor.execute(statement)
