"""Once a large result is stored, a run keeps only the way to it. The most recently used stay in memory."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Left

from executions.engine.step_state import stored_result
from executions.models import Step
from executions.states import Status
from workflows.definition.values import Json, StepResult

MOST_KEPT_BY_A_RUN = 1024 * 1024
"""In characters of the stored form, as is the next."""
_MOST_CACHED = 80 * 1024 * 1024

Params = dict[str, Json]


class Place(NamedTuple):
    """Where a result is stored."""

    run_id: UUID
    position: int
    success: bool

    def row(self) -> Step:
        rows = Step.objects.only("status", "output", "error", "params_json", "sealed_result")
        return rows.get(execution=self.run_id, position=self.position)


class _Cached(NamedTuple):
    result: StepResult
    secrets: set[str]
    size: int


def without_large_results(steps: QuerySet[Step]) -> Iterator[tuple[Step, Place | None]]:
    """A row that comes with a place lacks its result."""
    start = Left("sealed_result", MOST_KEPT_BY_A_RUN + 1)
    for row in steps.order_by().defer("sealed_result").annotate(start=start):
        is_large = len(text := vars(row).pop("start")) > MOST_KEPT_BY_A_RUN
        row.sealed_result = "" if is_large else text
        yield row, Place(row.execution_id, row.position, row.status == Status.SUCCEEDED) if is_large else None


class ResultCache:
    """The large results in one driver's memory. Any of its threads may use it."""

    def __init__(self, query: Callable[[Callable[[], Step]], Step]) -> None:
        self._query = query
        self._cached: OrderedDict[Place, _Cached] = OrderedDict()
        self._lock, self._reading, self._queue = threading.Lock(), threading.Lock(), threading.Lock()
        self.first_in_line: threading.Thread | None = None
        """The driver's own thread, which must not wait behind the steps."""

    def put(self, place: Place, result: StepResult, size: int, secrets: set[str]) -> _Cached:
        with self._lock:
            cached = self._cached[place] = _Cached(result, secrets, size)
            while len(self._cached) > 1 and sum(each.size for each in self._cached.values()) > _MOST_CACHED:
                self._cached.popitem(last=False)
        return cached

    def get(self, place: Place) -> _Cached:
        if cached := self._find(place):
            return cached
        # One at a time, since reading takes several times a result's size.
        with (
            nullcontext() if threading.current_thread() is self.first_in_line else self._queue,
            self._reading,
        ):
            return self._find(place) or self._read(place)

    def forget(self, run_id: UUID) -> None:
        if self._cached:
            with self._lock:
                for place in [place for place in self._cached if place.run_id == run_id]:
                    del self._cached[place]

    def clear(self) -> None:
        with self._lock:
            self._cached.clear()

    def _find(self, place: Place) -> _Cached | None:
        with self._lock:
            if cached := self._cached.get(place):
                self._cached.move_to_end(place)
        return cached

    def _read(self, place: Place) -> _Cached:
        row = self._query(place.row)
        secrets: set[str] = set()
        return self.put(place, stored_result(row, secrets), len(row.sealed_result), secrets)


def _part(name: str) -> Any:
    return property(lambda self: self.read(name))


class LargeResult(StepResult):
    """Reads as the result that it stands for."""

    output, error, params, data = _part("output"), _part("error"), _part("params"), _part("data")
    items, withheld, json = _part("items"), _part("withheld"), _part("json")

    def __new__(cls, *_: Any, **parts: Any) -> Any:
        # `dataclasses.replace` calls the class with every part.
        return StepResult(**parts) if parts else super().__new__(cls)

    def __init__(self, success: bool, read: Callable[[str], Json], /) -> None:
        vars(self).update(success=success, read=read)

    def with_params(self, change: Callable[[Params], Params]) -> "LargeResult":
        return LargeResult(
            self.success, lambda name: change(self.params) if name == "params" else getattr(self, name)
        )


def large_result(
    cache: ResultCache, place: Place, hide: Callable[[set[str]], None], **known: Json
) -> LargeResult:
    """`hide` is given the secrets in it, before any of it is read. The `known` parts need no reading."""

    def read(name: str) -> Json:
        if name in known:
            return known[name]
        cached = cache.get(place)
        hide(cached.secrets)
        return getattr(cached.result, name)

    return LargeResult(place.success, read)
