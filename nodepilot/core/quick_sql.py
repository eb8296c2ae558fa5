"""For the few statements that run with every step or several times a second.

Building a query costs the ORM several times what running it costs the database.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, wraps
from itertools import count
from typing import Any, NamedTuple, ParamSpec
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Model, QuerySet
from pydantic import TypeAdapter

from nodepilot.core.fields import storable

P = ParamSpec("P")
Row = Mapping[str, Any]

_MARKED_TIME = datetime(1901, 2, 3, tzinfo=UTC)
_MARKED_ID = 0x5EED << 100
# Writes times and UUIDs several times as fast as the json module.
_ANY: TypeAdapter[Any] = TypeAdapter(Any)


class _Ids(NamedTuple):
    length: int


def compiled(build: Callable[P, QuerySet[Any, Any]]) -> Callable[P, list[tuple[Any, ...]]]:
    """Makes a function that builds a `values_list` query return its rows, and builds the SQL only once.

    Arguments that are a time, a UUID or a list of UUIDs may change from call to call, and must go into the
    query as they are. Any other argument gets SQL of its own for each value.
    """

    @lru_cache(maxsize=256)
    def compile_for(
        _vendor: str, shapes: tuple[Hashable, ...]
    ) -> Callable[[list[Any]], list[tuple[Any, ...]]]:
        numbers = count()
        marks = [_mark(shape, numbers) for shape in shapes]
        places = {stored(mark): place for place, mark in enumerate(_variables(marks))}
        compiler = build(*marks).query.get_compiler(connection=connection)  # type: ignore[call-arg]
        sql, parameters = compiler.as_sql()
        converters = compiler.get_converters([column[0] for column in compiler.select])

        def run(values: list[Any]) -> list[tuple[Any, ...]]:
            with connection.cursor() as cursor:
                cursor.execute(sql, [stored(values[places[p]]) if p in places else p for p in parameters])
                rows = cursor.fetchall()
            return list(map(tuple, compiler.apply_converters(rows, converters)) if converters else rows)

        return run

    @wraps(build)
    def query(*arguments: Any) -> list[tuple[Any, ...]]:
        if any(each == [] for each in arguments):
            return []
        return compile_for(connection.vendor, tuple(map(_shape, arguments)))(_variables(arguments))

    return query  # type: ignore[return-value]


def _shape(argument: Any) -> Hashable:
    if isinstance(argument, list):
        return _Ids(len(argument))
    return datetime if isinstance(argument, datetime) else UUID if isinstance(argument, UUID) else argument


def _mark(shape: Hashable, numbers: Iterator[int]) -> Any:
    if isinstance(shape, _Ids):
        return [_mark(UUID, numbers) for _ in range(shape.length)]
    if shape is UUID:
        return UUID(int=_MARKED_ID + next(numbers))
    return _MARKED_TIME + timedelta(seconds=next(numbers)) if shape is datetime else shape


def _variables(arguments: Sequence[Any]) -> list[Any]:
    flat = (
        each for argument in arguments for each in (argument if isinstance(argument, list) else [argument])
    )
    return [each for each in flat if isinstance(each, UUID | datetime)]


def stored(value: Any) -> Any:
    """As a model field would hand it to the database."""
    if isinstance(value, str):
        return storable(str(value))
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    return value.hex if isinstance(value, UUID) and connection.vendor == "sqlite" else value


def execute(sql: str, *values: Any) -> int:
    """Returns the number of rows that it changed."""
    with connection.cursor() as cursor:
        cursor.execute(sql, [stored(value) for value in values])
        return int(cursor.rowcount)


def insert(instance: Model) -> None:
    """As `save` does for a new row that has its key already, but without signals."""
    database = connections[DEFAULT_DB_ALIAS]
    fields = [field for field in instance._meta.fields if getattr(instance, field.attname) is not None]
    values = [field.get_db_prep_save(getattr(instance, field.attname), database) for field in fields]
    columns, marks = _listed([str(field.column) for field in fields]), ", ".join(["%s"] * len(fields))
    with database.cursor() as cursor:
        cursor.execute(f"INSERT INTO {instance._meta.db_table} ({columns}) VALUES ({marks})", values)
    instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS


def upsert(model: type[Model], rows: Sequence[Row], unique: Sequence[str], update: Sequence[str]) -> None:
    """Every row has the same columns."""
    if not rows:
        return
    table, columns = model._meta.db_table, _listed(rows[0])
    conflict = f"ON CONFLICT ({_listed(unique)}) DO UPDATE SET {_assigned(update, 'EXCLUDED')}"
    if connection.vendor == "postgresql":
        source = f"SELECT {columns} FROM json_populate_recordset(NULL::{table}, %s)"
        execute(f"INSERT INTO {table} ({columns}) {source} {conflict}", _as_json(rows))
    else:
        source = f"VALUES ({', '.join(['%s'] * len(rows[0]))})"
        _execute_many(f"INSERT INTO {table} ({columns}) {source} {conflict}", [row.values() for row in rows])


def update(model: type[Model], changes: Mapping[UUID, Row]) -> None:
    """The new values by primary key, then by field name."""
    alike: dict[tuple[str, ...], list[Row]] = {}
    for pk, fields in changes.items():
        row = {_column(model, name): value for name, value in fields.items()}
        alike.setdefault(tuple(row), []).append(row | {"id": pk})
    table = model._meta.db_table
    for columns, rows in alike.items():
        if connection.vendor == "postgresql" and len(rows) > 1:
            # The list of ids keeps the planner on the index, since it cannot count the JSON's rows.
            source = f"json_populate_recordset(NULL::{table}, %s) new"
            where = f"{table}.id = new.id AND {table}.id = ANY(%s)"
            sql = f"UPDATE {table} SET {_assigned(columns, 'new')} FROM {source} WHERE {where}"
            execute(sql, _as_json(rows), [row["id"] for row in rows])
        else:
            assignments = ", ".join(f'"{column}" = %s' for column in columns)
            _execute_many(f"UPDATE {table} SET {assignments} WHERE id = %s", [row.values() for row in rows])


def _execute_many(sql: str, rows: Sequence[Any]) -> None:
    if len(rows) == 1:
        execute(sql, *rows[0])
        return
    with connection.cursor() as cursor:
        cursor.executemany(sql, [[stored(value) for value in row] for row in rows])


def _column(model: type[Model], name: str) -> str:
    return str(getattr(model._meta.get_field(name), "column", name))


def _listed(columns: Sequence[str] | Row) -> str:
    return ", ".join(f'"{column}"' for column in columns)


def _assigned(columns: Sequence[str], source: str) -> str:
    return ", ".join(f'"{column}" = {source}."{column}"' for column in columns)


def _as_json(rows: Sequence[Row]) -> str:
    # Half a surrogate pair fails here, and a NUL comes out escaped.
    with suppress(ValueError):
        if b"\\u0000" not in (text := _ANY.dump_json(rows)):
            return text.decode()
    safe = [
        {key: storable(value) if isinstance(value, str) else value for key, value in row.items()}
        for row in rows
    ]
    return _ANY.dump_json(safe).decode()
