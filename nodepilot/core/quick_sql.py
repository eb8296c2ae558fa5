"""For the few statements that run with every step or several times a second.

Building a query costs the ORM several times what running it costs the database, and so does planning it.
So the SQL is built once, and PostgreSQL gets it as a prepared statement.
"""

import time
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, wraps
from itertools import count
from typing import Any, NamedTuple, ParamSpec, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Model, QuerySet
from pydantic import TypeAdapter

from nodepilot.core.fields import storable

M = TypeVar("M", bound=Model)
P = ParamSpec("P")
Row = Mapping[str, Any]

_MARKED_TIME = datetime(1901, 2, 3, tzinfo=UTC)
_MARKED_ID = 0x5EED << 100
# A plan that suits a small table, such as reading all of it, must not stay while the table grows.
_PLAN_SECONDS = 2
# Writes times and UUIDs several times as fast as the json module.
_ANY: TypeAdapter[Any] = TypeAdapter(Any)


class Text(str):
    """An argument of a compiled query that may change from call to call."""

    __slots__ = ()


class _Ids(NamedTuple):
    length: int


def compiled(build: Callable[P, QuerySet[Any, Any]]) -> Callable[P, list[tuple[Any, ...]]]:
    """Makes a function that builds a `values_list` query return its rows, and builds the SQL only once.

    Arguments that are a time, a UUID, a list of UUIDs or a `Text` may change from call to call, and must go
    into the query as they are. Any other argument gets SQL of its own for each value.
    """

    @lru_cache(maxsize=256)
    def compile_for(vendor: str, shapes: tuple[Hashable, ...]) -> Callable[[Any, Sequence[Any]], list[Any]]:
        numbers = count()
        marks = [_mark(shape, numbers) for shape in shapes]
        compiler = build(*marks).query.get_compiler(connection=connection)  # type: ignore[call-arg]
        bind = _for_postgresql if vendor == "postgresql" else _for_sqlite
        template, parameters = compiler.as_sql()
        sql, values_of = bind(template, parameters, marks)
        converters = compiler.get_converters([column[0] for column in compiler.select])

        def run(database: Any, arguments: Sequence[Any]) -> list[Any]:
            rows: list[Any] = _run(database, sql, values_of(arguments), lambda cursor: cursor.fetchall())
            return list(map(tuple, compiler.apply_converters(rows, converters))) if converters else rows

        return run

    @wraps(build)
    def query(*arguments: Any) -> list[tuple[Any, ...]]:
        if [] in arguments:
            return []
        database = connections[DEFAULT_DB_ALIAS]
        shapes = tuple([_shape(each, database.vendor) for each in arguments])
        return compile_for(database.vendor, shapes)(database, arguments)

    return query  # type: ignore[return-value]


def columns_of(model: type[Model], through: str = "") -> list[str]:
    """What a compiled query selects for `instance_of`. `through` is a path such as "user__"."""
    return [f"{through}{field.attname}" for field in model._meta.fields]


def instance_of(model: type[M], row: Sequence[Any]) -> M:
    """From the first columns of the row."""
    return model.from_db(DEFAULT_DB_ALIAS, (), row[: len(model._meta.fields)])


def _shape(argument: Any, vendor: str) -> Hashable:
    if isinstance(argument, Text):
        return Text
    if isinstance(argument, list):
        return _Ids(1 if vendor == "postgresql" else len(argument))
    return datetime if isinstance(argument, datetime) else UUID if isinstance(argument, UUID) else argument


def _mark(shape: Hashable, numbers: Iterator[int]) -> Any:
    if isinstance(shape, _Ids):
        return [_mark(UUID, numbers) for _ in range(shape.length)]
    if shape is UUID:
        return UUID(int=_MARKED_ID + next(numbers))
    if shape is Text:
        return Text(_MARKED_ID + next(numbers))
    return _MARKED_TIME + timedelta(seconds=next(numbers)) if shape is datetime else shape


_Bound = tuple[str, Callable[[Sequence[Any]], list[Any]]]
"""The SQL, and what gives its values for a call's arguments."""


def _for_sqlite(sql: str, parameters: Sequence[Any], marks: Sequence[Any]) -> _Bound:
    places = {stored(mark): place for place, mark in enumerate(_variables(marks))}

    def values_of(arguments: Sequence[Any]) -> list[Any]:
        values = _variables(arguments)
        return [stored(values[places[each]]) if each in places else each for each in parameters]

    return sql, values_of


def _variables(arguments: Sequence[Any]) -> list[Any]:
    flat = (
        each for argument in arguments for each in (argument if isinstance(argument, list) else [argument])
    )
    return [each for each in flat if isinstance(each, UUID | datetime | Text)]


def _for_postgresql(sql: str, parameters: Sequence[Any], marks: Sequence[Any]) -> _Bound:
    """Constants go into the SQL, since a plan can use a partial index only if it knows them."""
    places = {each: place for place, mark in enumerate(marks) for each in _variables([mark])}
    pieces = [
        connection.ops.compose_sql("%s", [each]).replace("%", "%%")  # type: ignore[attr-defined]
        if each not in places
        else "%s::uuid[]"
        if isinstance(marks[places[each]], list)
        else "%s"
        for each in parameters
    ]
    sql = sql.replace("%%", "%%%%") % tuple(pieces)
    order = [places[each] for each in parameters if each in places]
    return (
        sql.replace("IN (%s::uuid[])", "= ANY(%s::uuid[])"),
        lambda arguments: [stored(arguments[place]) for place in order],
    )


def stored(value: Any) -> Any:
    """As a model field would hand it to the database. A list holds UUIDs, and is for PostgreSQL."""
    if isinstance(value, str):
        return storable(str(value))
    if isinstance(value, list):
        return f"{{{','.join([each.hex for each in value])}}}"
    if isinstance(value, datetime | UUID) and _is_sqlite():
        return value.hex if isinstance(value, UUID) else connection.ops.adapt_datetimefield_value(value)
    return value


def _is_sqlite() -> bool:
    # Asking the connection takes a look-up for this thread, which is slow for every value.
    return bool(connections.settings[DEFAULT_DB_ALIAS]["ENGINE"].endswith("sqlite3"))


def _run(database: Any, sql: str, values: Sequence[Any], read: Callable[[Any], Any]) -> Any:
    with database.cursor() as cursor:
        if database.vendor != "postgresql":
            cursor.execute(sql, values)
            return read(cursor)
        raw = database.connection
        if time.monotonic() > getattr(raw, "plans_expire_at", 0):
            with database.wrap_database_errors:
                raw.execute("SET plan_cache_mode = force_generic_plan; DISCARD PLANS")
            raw.plans_expire_at = time.monotonic() + _PLAN_SECONDS
        # Django's own cursor writes the values into the SQL.
        cursor.cursor = database.Database.Cursor(raw)
        # Only for now: psycopg would also keep the text of the ORM's last hundred statements, however large.
        # It cannot tell Django's query log what a prepared statement was.
        raw.prepare_threshold = None if database.queries_logged else 0
        try:
            cursor.execute(sql, values)
        finally:
            raw.prepare_threshold = None
        return read(cursor)


def execute(sql: str, *values: Any) -> int:
    """Returns the number of rows that it changed."""
    database = connections[DEFAULT_DB_ALIAS]
    return int(_run(database, sql, [stored(value) for value in values], lambda cursor: cursor.rowcount))


def select(sql: str, *values: Any) -> list[Any]:
    """The rows, as the database gives them."""
    database = connections[DEFAULT_DB_ALIAS]
    return list(_run(database, sql, [stored(value) for value in values], lambda cursor: cursor.fetchall()))


def insert(instance: Model) -> None:
    """As `save` does for a new row that has its key already, but without signals."""
    database = connections[DEFAULT_DB_ALIAS]
    fields = [field for field in instance._meta.fields if getattr(instance, field.attname) is not None]
    values = [field.get_db_prep_save(getattr(instance, field.attname), database) for field in fields]
    columns, marks = _listed([str(field.column) for field in fields]), ", ".join(["%s"] * len(fields))
    _run(
        database,
        f"INSERT INTO {instance._meta.db_table} ({columns}) VALUES ({marks})",
        values,
        lambda _: None,
    )
    instance._state.adding, instance._state.db = False, DEFAULT_DB_ALIAS


def insert_missing(instances: Sequence[Model]) -> None:
    """Of one model, and with their keys. Those that are stored already stay as they are."""
    model = type(instances[0])
    if _is_sqlite():
        model._base_manager.bulk_create(instances, ignore_conflicts=True)
        return
    table, names = model._meta.db_table, columns_of(model)
    rows = [{name: vars(each)[name] for name in names} for each in instances]
    source = f"SELECT {_listed(names)} FROM json_populate_recordset(NULL::{table}, %s)"
    execute(f"INSERT INTO {table} ({_listed(names)}) {source} ON CONFLICT DO NOTHING", _as_json(rows))


def among(column: str, ids: Collection[UUID]) -> tuple[str, list[Any]]:
    """A condition for `execute`, and its values."""
    if _is_sqlite():
        return f"{column} IN ({', '.join(['%s'] * len(ids))})", list(ids)
    return f"{column} = ANY(%s::uuid[])", [list(ids)]


def delete(model: type[Model], ids: Collection[UUID]) -> None:
    """For rows that nothing points to."""
    condition, values = among("id", ids)
    execute(f"DELETE FROM {model._meta.db_table} WHERE {condition}", *values)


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
            where = f"{table}.id = new.id AND {table}.id = ANY(%s::uuid[])"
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
