"""What whoever leads a migration asks first: what holds up the most workflows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from workflows.portability.record import Record
from workflows.portability.standing import Standing


@dataclass(frozen=True)
class MissingType:
    name: str
    activities: int
    workflows: int
    callers: int
    """Other workflows that call those, directly or not."""


class Overview:
    def __init__(self, record: Record, standings: Mapping[int, Standing]) -> None:
        self._standings = standings
        positions = {each.entry.workflow_id: at for at, each in standings.items() if each.workflow}
        self._callers: dict[int, set[int]] = defaultdict(set)
        for use in (use for each in record.dependencies for use in each.uses):
            if use.bound_to in positions and use.entry in standings:
                self._callers[positions[use.bound_to]].add(use.entry)

    @property
    def need_work(self) -> list[Standing]:
        """Those closest to done come first."""
        return sorted(
            (each for each in self._standings.values() if each.blockers), key=lambda each: len(each.blockers)
        )

    @property
    def waiting(self) -> list[Standing]:
        """Ready themselves, but they call one that is not."""
        blocked = [at for at, each in self._standings.items() if each.blockers]
        return [self._standings[at] for at in sorted(self._callers_of(blocked))]

    @property
    def missing_types(self) -> list[MissingType]:
        """The one that blocks the most comes first."""
        places: dict[str, Counter[int]] = defaultdict(Counter)
        for at, standing in self._standings.items():
            for finding in standing.open_findings:
                if finding.code == "placeholder":
                    places[finding.subject][at] += 1
        types = [
            MissingType(name, counts.total(), len(counts), len(self._callers_of(counts)))
            for name, counts in places.items()
        ]
        return sorted(types, key=lambda each: (-each.workflows - each.callers, -each.activities, each.name))

    def _callers_of(self, called: Iterable[int]) -> set[int]:
        reached = list(called)
        seen, own = set(reached), set(reached)
        for at in reached:
            reached += self._callers[at] - seen
            seen |= self._callers[at]
        return seen - own
