"""The limits on the runs that descend from one start."""

import threading
from collections.abc import Callable
from functools import lru_cache, partial
from uuid import UUID

from django.conf import settings

from executions.activities.contract import Callee, Failure, StepError
from executions.models import Execution
from executions.models.capacity import DescendantCount
from nodepilot.core.quick_sql import execute

Query = Callable[[Callable[[], bool]], bool]

_ROUNDS_BEFORE_CIRCULAR = 2
_BLOCKS_PER_LIMIT = 5000


class _Allowance:
    """Runs that are counted in the database already, and that this process may still start.

    Taking them by the block keeps a loop's items from all writing one row. A crash forfeits the rest of a
    block, so the count is never too low.
    """

    def __init__(self, family: UUID, column: str) -> None:
        self._family, self._column = family, column
        self._left = 0
        self._lock = threading.Lock()

    def take(self, count: int, limit: int, query: Query) -> bool:
        with self._lock:
            if (lacking := count - self._left) > 0:
                sizes = dict.fromkeys([lacking + limit // _BLOCKS_PER_LIMIT, lacking])
                granted = next((size for size in sizes if query(partial(self._count, size, limit))), 0)
                if not granted:
                    return False
                self._left += granted
            self._left -= count
            return True

    def _count(self, more: int, limit: int) -> bool:
        table, column = DescendantCount._meta.db_table, self._column
        other = "circular_runs" if column == "runs" else "runs"
        total = f"{table}.{column} + EXCLUDED.{column}"
        sql = (
            f"INSERT INTO {table} (first_run_id, {column}, {other}) VALUES (%s, %s, 0) "
            f"ON CONFLICT (first_run_id) DO UPDATE SET {column} = {total} WHERE {total} <= %s"
        )
        return more <= limit and bool(execute(sql, self._family, more, limit))


_allowance = lru_cache(maxsize=4096)(_Allowance)


def reserve(caller: Execution, callee: Callee, count: int, query: Query) -> None:
    """For a step's thread. Fails the step unless its run's family may have this many more runs."""
    family, limit = caller.family_key, settings.NODEPILOT_RUNS_PER_START
    if not _allowance(family, "runs").take(count, limit, query):
        raise StepError(
            f"Starting {count:,} run(s) of {'its body' if callee.is_body else repr(callee.name)} would pass "
            f"the limit of {limit:,} runs that descend from one start (NODEPILOT_RUNS_PER_START), "
            f"so none started. It began with run {family}.",
            Failure.PERMANENT,
        )


def check_for_a_circle(caller: Execution, callee: Callee, query: Query) -> None:
    """For a run that is not waited for. Calls that wait are how a tree is walked, and fail their callers."""
    if callee.is_body or caller.callers.split().count(UUID(callee.workflow_id).hex) < _ROUNDS_BEFORE_CIRCULAR:
        return
    family, limit = caller.family_key, settings.NODEPILOT_CIRCULAR_RUNS_PER_START
    if not _allowance(family, "circular_runs").take(1, limit, query):
        raise StepError(
            f"The workflows start each other in a circle without waiting, so {callee.name!r} did not start. "
            f"The limit is {limit:,} such runs from one start (NODEPILOT_CIRCULAR_RUNS_PER_START). "
            f"It began with run {family}.",
            Failure.PERMANENT,
        )
