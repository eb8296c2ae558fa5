"""Rows as lists of JSON values that mean the same on SQLite and PostgreSQL.

The models are those that the migrations describe, not today's classes, so that any release's tables fit.
"""

import base64
from collections.abc import Collection, Generator, Sequence
from typing import Any

from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.state import ProjectState
from django.db.models import BinaryField, Field, JSONField, Model

from nodepilot.core.fields import storable

Migration = tuple[str, str]
Row = list[Any]


def unknown_migrations(loader: MigrationLoader, applied: Collection[Migration]) -> list[str]:
    """Those that a newer release has brought."""
    squashed = {old for each in loader.disk_migrations.values() for old in each.replaces}
    return sorted(".".join(each) for each in set(applied) - set(loader.disk_migrations) - squashed)


def models_of(state: ProjectState) -> dict[str, type[Model]]:
    """By label: each one that has a table, many-to-many links included."""
    found = state.apps.get_models(include_auto_created=True)
    return {each._meta.label_lower: each for each in found if each._meta.managed and not each._meta.proxy}


def columns_of(model: type[Model]) -> list[str]:
    return [field.attname for field in model._meta.local_concrete_fields]


def read_rows(model: type[Model]) -> Generator[Row, None, None]:
    """One at a time, since a single row may have many megabytes."""
    rows = model._base_manager.order_by().values_list(*columns_of(model))
    compiler = rows.query.get_compiler(connection=connection)
    sql, _ = compiler.as_sql()
    converters = compiler.get_converters([column[0] for column in compiler.select])
    with connection.cursor() as cursor, connection.wrap_database_errors:
        raw = cursor.stream(sql) if connection.vendor == "postgresql" else cursor.execute(sql)
        try:
            yield from map(list, compiler.apply_converters(raw, converters))
        finally:
            # An unfinished stream holds the connection's lock.
            raw.close()


def to_json(value: Any) -> str:
    """For what JSON has no type for. Each field's `to_python` reads it back."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def insert_rows(model: type[Model], columns: Sequence[str], rows: Sequence[Row]) -> None:
    """Past the ORM, which would put the present time into `auto_now` columns."""
    by_name = {field.attname: field for field in model._meta.local_concrete_fields}
    fields, quote = [by_name[name] for name in columns], connection.ops.quote_name
    names = ", ".join(quote(str(field.column)) for field in fields)
    sql = f"INSERT INTO {quote(model._meta.db_table)} ({names}) VALUES ({', '.join(['%s'] * len(fields))})"
    with connection.cursor() as cursor:
        database = cursor.db
        cursor.executemany(
            sql, [[_stored(*pair, database) for pair in zip(fields, row, strict=True)] for row in rows]
        )


def _stored(field: "Field[Any, Any]", value: Any, database: Any) -> Any:
    if isinstance(field, JSONField):
        return None if value is None and field.null else field.get_db_prep_value(value, database)
    if isinstance(value, str) and not isinstance(field, BinaryField):
        # SQLite takes NUL, and PostgreSQL does not.
        value = storable(value)
    return None if value is None else field.get_db_prep_save(field.to_python(value), database)
