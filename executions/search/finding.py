"""The search of the admin's run list and of the API."""

from datetime import datetime
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery

from executions.models import Execution
from executions.search import index
from executions.search.words import owner_keys, with_any, words_in
from workflows.rights import Rights

LEAST_FOUND = 500
"""A search stops once it has this many matches, or a page more than was asked for."""
MOST_FOUND = 10_000
_ROWS_AT_ONCE = 1000
_MOST_MISSES = 5000

_Match = tuple[datetime, UUID]


def enough_for(page: int, page_size: int) -> int:
    return min(max(LEAST_FOUND, (page + 1) * page_size), MOST_FOUND)


class Search:
    """Every word must be somewhere in a run. `workflow_id` is the one that the runs are filtered by."""

    def __init__(self, text: str, rights: Rights, workflow_id: UUID | None = None) -> None:
        self._words = words_in(text, rights)
        self.condition = Q(*(word.condition for word in self._words))
        self._workflow_keys = None
        if workflow_id:
            self._workflow_keys = owner_keys([workflow_id])
        elif rights.workflow_filter():
            self._workflow_keys = owner_keys(rights.workflows().values_list("pk", flat=True))

    def newest(self, runs: QuerySet[Execution], most: int) -> list[UUID]:
        """The newest matches among `runs`, which are whole runs that the user may see."""
        runs = runs.order_by()
        end = index.end()
        found = self._indexed(runs, self._candidates() & (2**end - 1), most)
        if found is None:
            found = _matches(runs.filter(self.condition).order_by("-created_at", "-pk")[:most])
        else:
            # Last and in this order, so that no run is missed that enters or leaves the index meanwhile.
            waiting = self._among(runs, Q(search_number=None))
            found |= _matches(waiting.order_by("-search_number", "-created_at", "-pk")[:most])
            found |= _matches(self._among(runs, Q(search_number__gte=end)))
        return [pk for _, pk in sorted(found, reverse=True)[:most]]

    def _candidates(self) -> int:
        bitmaps = index.read(set(self._workflow_keys or ()).union(*(word.keys for word in self._words)))
        candidates = with_any(self._workflow_keys, bitmaps)
        for word in self._words:
            candidates &= word.candidates(bitmaps)
        return candidates

    def _indexed(self, runs: QuerySet[Execution], candidates: int, most: int) -> set[_Match] | None:
        """None if the index is of little use, as beside a narrow filter, which the database knows better."""
        found: set[_Match] = set()
        misses = 0
        while candidates:
            numbers = index.highest(candidates, min(most + misses, _ROWS_AT_ONCE))
            candidates &= 2 ** numbers[-1] - 1
            matches = _matches(self._among(runs, Q(search_number__in=numbers)))
            found |= matches
            if (misses := misses + len(numbers) - len(matches)) > _MOST_MISSES:
                return None
            if len(found) >= most:
                # Numbers follow the time only roughly, since a run gets its own after it has ended.
                candidates &= index.started_between(sorted(found)[-most][0])
        return found

    def _among(self, runs: QuerySet[Execution], place: Q) -> QuerySet[Execution]:
        # Row by row. Given a join, a planner may start from a filter and read all of that filter's runs.
        if_it_matches = Subquery(runs.filter(self.condition, pk=OuterRef("pk")).values("pk"))
        return Execution.objects.whole().filter(place, pk=if_it_matches)


def _matches(runs: QuerySet[Execution]) -> set[_Match]:
    return set(runs.values_list("created_at", "pk"))
