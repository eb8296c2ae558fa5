"""How a driver's run slots are shared.

A run's *origin* is the workflow at the top of its calls. Its *lane* holds the runs of one workflow at one
level below one origin. Slots are shared among origins, and an origin's slots among its lanes.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TypeVar
from uuid import UUID

from executions.models import Execution

T = TypeVar("T")

_SLOTS_PER_RESERVED_SLOT = 5
_PART_OF_FREE_RESERVE = 20


def lane_name(origin: UUID, level: int, workflow: UUID) -> str:
    return f"{origin.hex}:{level}:{workflow.hex[:8]}"


def lane_of(run: Execution) -> str:
    origin = UUID(run.callers[:32]) if run.callers else run.workflow_id
    return lane_name(origin, run.depth + (len(run.loops) if run.scope else 0), run.workflow_id)


def origin_of(lane: str) -> str:
    """As hex digits. Runs that were stored without a lane share the empty one, also when set aside."""
    return lane[:32] if len(lane) > 32 else ""


class Slots:
    def __init__(self, capacity: int, held: Mapping[str, int]) -> None:
        """`held` counts the driver's runs by lane."""
        self.capacity = capacity
        self.used = sum(held.values())
        self._reserve = -(-capacity // _SLOTS_PER_RESERVED_SLOT) if capacity > 1 else 0
        self._by_lane, self._by_origin = Counter[str](), Counter[str]()
        self.weigh(held)

    @property
    def room(self) -> int:
        """The free slots that any run may have."""
        return max(0, self.capacity - self.used)

    @property
    def free(self) -> int:
        """With the reserve."""
        return max(0, self.capacity + self._reserve - self.used)

    def weigh(self, held: Mapping[str, int]) -> None:
        """Count these runs towards their shares, without using a slot."""
        for lane, count in held.items():
            self._by_lane[lane] += count
            self._by_origin[origin_of(lane)] += count

    def allows(self, lane: str) -> bool:
        """The emptier the reserve, the less of it a workflow gets, so that it lasts for many."""
        if self.room or not self.free:
            return bool(self.room)
        has_few = self._by_origin[origin_of(lane)] < max(1, self.free // _PART_OF_FREE_RESERVE)
        # Its parents may hold their slots until it has run.
        is_shut_out = not self._by_lane[lane] and self.free * 2 > self._reserve
        return has_few or is_shut_out

    def deal(self, lanes: Mapping[str, Iterator[T]], most: int) -> list[T]:
        """Each slot goes to the origin that has fewest, then to its lane that has, then to the first."""
        dealt: list[T] = []
        waiting = sorted(filter(self.allows, lanes), key=self._rank)[:most]
        while waiting and len(dealt) < most:
            lane = min(waiting, key=self._rank)
            if self.allows(lane) and (run := next(lanes[lane], None)) is not None:
                dealt.append(run)
                self.used += 1
                self.weigh({lane: 1})
            else:
                waiting.remove(lane)
        return dealt

    def _rank(self, lane: str) -> tuple[int, int]:
        return self._by_origin[origin_of(lane)], self._by_lane[lane]
