"""Finds due runs lane by lane. No query here reads more rows as a lane grows."""

from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection
from django.db.models import QuerySet

from executions.models import Execution
from executions.states import LOSSES_OF_A_SUSPECT
from nodepilot.core.quick_sql import select, stored
from workflows.models import Workflow

_RUNS = Execution._meta.db_table
_WITH_A_TIME = f"{_RUNS} run WHERE cluster = %s AND wake_at IS NOT NULL AND losses < {LOSSES_OF_A_SUSPECT}"


class Outlook(NamedTuple):
    due: int
    later: datetime | None
    """When the next run is due after those."""
    has_queued_runs: bool


def outlook(cluster: str, now: datetime, most: int) -> Outlook:
    """Counts up to `most` due runs. It is one statement, since every poll asks."""
    [(due, later, queued)] = select(
        f"SELECT (SELECT count(*) FROM (SELECT 1 FROM {_WITH_A_TIME} AND wake_at <= %s "
        f"ORDER BY wake_at LIMIT {most:d}) due), "
        f"(SELECT wake_at FROM {_WITH_A_TIME} AND wake_at > %s ORDER BY wake_at LIMIT 1), "
        f"(SELECT 1 FROM {_RUNS} WHERE queued_at IS NOT NULL ORDER BY workflow_id, queued_at LIMIT 1)",
        *(cluster, now, cluster, now),
    )
    if later and connection.vendor == "sqlite":
        later = datetime.fromisoformat(f"{later}Z")
    return Outlook(due, later, bool(queued))


def first_wakes(cluster: str) -> dict[str, datetime]:
    """When each lane's first run is due, earliest first."""
    first = f"FROM {_WITH_A_TIME} AND lane {{}} ORDER BY lane, wake_at LIMIT 1"
    # Hops along the index from each lane to the next.
    rows = _rows(
        f"WITH RECURSIVE lanes(name) AS (SELECT (SELECT lane {first.format('IS NOT NULL')}) UNION ALL "
        f"SELECT (SELECT lane {first.format('> name')}) FROM lanes WHERE name IS NOT NULL) "
        f"SELECT name, (SELECT wake_at {first.format('>= name')}) FROM lanes "
        "WHERE name IS NOT NULL ORDER BY 2",
        *[cluster] * 3,
    )
    if connection.vendor == "sqlite":
        return {lane: datetime.fromisoformat(f"{wake}Z") for lane, wake in rows}
    return dict(rows)


def lock_due(cluster: str, lane: str, now: datetime, most: int) -> list[tuple[UUID, bool]]:
    """The lane's first runs, each with whether its workflow's concurrency limit has yet to let it in."""
    limit = f"SELECT max_concurrent_executions FROM {Workflow._meta.db_table} WHERE id = run.workflow_id"
    is_limited = f"status = 'Pending' AND scope = '' AND mode <> 'test' AND ({limit}) IS NOT NULL"
    if connection.vendor == "sqlite":
        due, lock = "lane = %s AND wake_at <= %s ORDER BY wake_at", ""
        values: list[object] = [lane, now]
    else:
        # Given `=`, PostgreSQL may walk the runs of all lanes by time.
        due = "lane >= %s AND (lane, wake_at) <= (%s, %s) ORDER BY lane, wake_at"
        lock, values = "FOR NO KEY UPDATE SKIP LOCKED", [lane, lane, now]
    sql = f"SELECT id, {is_limited} FROM {_WITH_A_TIME} AND {due} LIMIT %s {lock}"
    return [(UUID(str(pk)), bool(limited)) for pk, limited in _rows(sql, cluster, *values, most)]


def workflows_with_queued_runs() -> list[UUID]:
    queued = f"SELECT workflow_id FROM {_RUNS} WHERE queued_at IS NOT NULL"
    first = "ORDER BY workflow_id, queued_at LIMIT 1"
    rows = _rows(
        f"WITH RECURSIVE found(pk) AS (SELECT ({queued} {first}) UNION ALL "
        f"SELECT ({queued} AND workflow_id > pk {first}) FROM found WHERE pk IS NOT NULL) "
        "SELECT pk FROM found WHERE pk IS NOT NULL"
    )
    return [UUID(str(pk)) for (pk,) in rows]


def locked(runs: QuerySet[Execution]) -> QuerySet[Execution]:
    """Without those that someone else has locked."""
    return runs.select_for_update(no_key=True, skip_locked=True, of=["self"])


def _rows(sql: str, *values: object) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, [stored(value) for value in values])
        return list(cursor.fetchall())
