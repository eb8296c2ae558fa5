"""Chooses the runs that a driver takes: in order of arrival while all fit, and else by fair shares."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.db.models import Count, QuerySet

from executions.engine.slots import Slots
from executions.engine.storage import admission, lanes, suspects
from executions.engine.storage.claiming import Work
from executions.engine.storage.deadlocks import break_deadlocks
from executions.engine.storage.lanes import locked
from executions.engine.storage.set_aside import set_aside
from executions.models import Execution
from executions.models.runs import WHOLE_RUN
from executions.states import LOSSES_OF_A_SUSPECT, UNDER_WAY, Status
from nodepilot.core.quick_sql import compiled

Take = Callable[[list[UUID]], None]
"""Makes locked runs the driver's own, in the transaction that locked them."""

MOST_AT_ONCE = 100
_MOST_SET_ASIDE_AT_ONCE = 500
_PAUSE_FOR_A_LOCK = timedelta(seconds=0.1)
_LONGEST_WAIT_OF_SUSPECTS = timedelta(seconds=3)


class Choice(NamedTuple):
    taken: list[UUID]
    look_again_at: datetime | None
    are_cleared: bool = False
    """The driver's suspects have proved harmless, and should make way for the next ones."""
    is_closed: bool = False
    """The driver takes no runs, however many slots are free."""


class Chooser:
    def __init__(self, work: Work, *, is_resident: bool) -> None:
        self._work, self._is_resident = work, is_resident
        # Other drivers are started only when runs are waiting.
        self.is_contended = not is_resident
        self.has_queued_runs = True
        """False if no run waited for a concurrency slot at the last look. Whoever queues one rings."""

    def claim(self, slots: Slots, now: datetime, take: Take, *, signalled: bool) -> Choice:
        """`signalled` says that some run without an owner has a signal."""
        self.has_queued_runs = True
        if not slots.free:
            return Choice([], None)
        cluster, is_extra = self._work.cluster, not self._is_resident and slots.capacity > 1
        if is_extra and suspects.have_waited(cluster, now, _LONGEST_WAIT_OF_SUSPECTS):
            # They need a process, so this driver runs empty and ends. Nor may its commits take items.
            self.is_contended = True
            return Choice([], None, is_closed=True)
        if slots.room and not self.is_contended:
            return self._in_order(min(slots.room, MOST_AT_ONCE), now, take, signalled)
        if slots.capacity == 1:
            slots.weigh(dict(_held_in(cluster)))
        return self._by_shares(slots, now, take, signalled)

    def _in_order(self, most: int, now: datetime, take: Take, signalled: bool) -> Choice:
        work = self._work
        due_count, later, self.has_queued_runs = lanes.outlook(work.cluster, now, MOST_AT_ONCE)
        admissible = self.has_queued_runs and work.has_admissible()
        if not (signalled or admissible or due_count):
            return Choice([], later)
        with transaction.atomic():
            chosen = [pk for (pk,) in _lock_signalled(work, most)] if signalled else []
            due = _lock_due(work, now, most - len(chosen)) if len(chosen) < most else []
            is_backlog = len(chosen) + len(due) >= most
            limited: list[UUID] = []
            for pk, status, is_whole, limit in due:
                if status == Status.PENDING and is_whole and limit is not None:
                    limited.append(pk)
                elif pk not in chosen:
                    chosen.append(pk)
            if limited:
                admission.queue(limited)
                self.has_queued_runs = True
            if (limited or admissible) and (left := most - len(chosen)):
                chosen += [pk for pk, _ in admission.admit_queued(work.cluster, left)[:left]]
            if not set(limited) <= set(chosen):
                transaction.on_commit(break_deadlocks)
            if chosen:
                take(chosen)
        self.is_contended = is_backlog or len(chosen) == most
        # A free slot that was not filled belongs to a workflow whose row was locked.
        if self.is_contended or ((admissible or not chosen) and work.has_admissible()):
            return Choice(chosen, now)
        return Choice(chosen, later if len(due) >= due_count else work.next_wake())

    def _by_shares(self, slots: Slots, now: datetime, take: Take, signalled: bool) -> Choice:
        work = self._work
        wakes = lanes.first_wakes(work.cluster)
        due = [lane for lane, wake in wakes.items() if wake <= now]
        later = next((wake for wake in wakes.values() if wake > now), None)
        with_mail = _signalled(work) if signalled else []
        admissible = work.has_admissible()
        if not (admissible or with_mail or any(map(slots.allows, due))):
            self.is_contended = bool(due)
            return Choice([], later)

        with transaction.atomic():
            deal = _Deal(work, now, due, with_mail, admissible, min(slots.free, MOST_AT_ONCE))
            chosen = slots.deal(deal.runs_by_lane(), MOST_AT_ONCE)
            if deal.limited:
                admission.queue(list(deal.limited))
                transaction.on_commit(break_deadlocks)
            if passed_over := list({pk for pk, _ in with_mail} - set(chosen)):
                set_aside(deal.lock(passed_over), now)
            if chosen:
                take(chosen)
        self.is_contended = not deal.is_complete
        if deal.is_complete and not (admissible or deal.limited or passed_over):
            return Choice(chosen, work.next_wake())
        if deal.limited or passed_over or len(chosen) == MOST_AT_ONCE or (chosen and deal.ended_lanes):
            return Choice(chosen, now)
        if admissible or deal.ended_lanes:
            # Someone else may have had a row locked.
            later = min(later or now + _PAUSE_FOR_A_LOCK, now + _PAUSE_FOR_A_LOCK)
        return Choice(chosen, later)


class _Deal:
    """The runs that could have a slot, locked only as their turn comes."""

    def __init__(
        self, work: Work, now: datetime, due: list[str], with_mail: list[Any], admissible: bool, most: int
    ) -> None:
        self._work, self._now, self._due = work, now, set(due)
        self._with_mail: dict[str, list[UUID]] = defaultdict(list)
        for pk, lane in with_mail:
            self._with_mail[lane].append(pk)
        self._admitted: dict[str, list[UUID]] = defaultdict(list)
        for pk, lane in admission.admit_queued(work.cluster, most) if admissible else ():
            self._admitted[lane].append(pk)
        self._lanes = list(dict.fromkeys([*self._with_mail, *self._admitted, *due]))
        self._batch = most // min(max(len(self._lanes), 1), most) + 1
        self.limited: set[UUID] = set()
        """Runs that must queue under their workflow's concurrency limit."""
        self.ended_lanes = 0

    @property
    def is_complete(self) -> bool:
        return self.ended_lanes == len(self._lanes)

    def runs_by_lane(self) -> dict[str, Iterator[UUID]]:
        return {lane: self._runs_of(lane) for lane in self._lanes}

    def lock(self, run_ids: list[UUID]) -> list[UUID]:
        # By key alone, which keeps the planner off the indexes that a backlog fills.
        rows = locked(Execution.objects.filter(pk__in=run_ids)).values_list("pk", "owner", "status", "losses")
        return [
            pk
            for pk, owner, status, losses in rows
            if owner is None and status in UNDER_WAY and losses < LOSSES_OF_A_SUSPECT
        ]

    def _runs_of(self, lane: str) -> Iterator[UUID]:
        """Those that are under way come first."""
        signalled = self.lock(self._with_mail[lane][:MOST_AT_ONCE]) if lane in self._with_mail else []
        seen = set(signalled)
        yield from chain(signalled, self._admitted.get(lane, ()))
        asked = self._batch
        while lane in self._due:
            rows = lanes.lock_due(self._work.cluster, lane, self._now, asked)
            self.limited.update(pk for pk, is_limited in rows if is_limited)
            fresh = [pk for pk, is_limited in rows if not is_limited and pk not in seen]
            seen.update(fresh)
            yield from fresh
            if len(rows) < asked:
                break
            if asked > MOST_AT_ONCE:
                return
            asked *= 2
        self.ended_lanes += 1


class SuspectChooser:
    """Gives a driver one group of suspects at a time."""

    is_contended = has_queued_runs = True

    def __init__(self, cluster: str, lease_id: UUID) -> None:
        self._cluster, self._lease_id = cluster, lease_id
        self._group: suspects.Group | None = None
        self._cleared_at: datetime | None = None

    def claim(self, slots: Slots, now: datetime, take: Take, *, signalled: bool) -> Choice:
        """Suspects are always due, so signals make no difference."""
        if not slots.capacity or not (waiting := suspects.next_group(self._cluster)):
            return Choice([], None)
        if not slots.used:
            self._group, seconds = waiting, waiting.trial_seconds
            self._cleared_at = now + timedelta(seconds=seconds) if seconds else None
        elif self._cleared_at and now >= self._cleared_at:
            return Choice([], now, are_cleared=True)
        if not (self._group and slots.room):
            return Choice([], self._cleared_at)
        most = min(slots.room, MOST_AT_ONCE)
        with transaction.atomic():
            if chosen := suspects.lock_members(self._cluster, self._group, most):
                take(chosen)
                if not slots.used:
                    suspects.begin_trial(self._lease_id)
        # Without any, another driver was quicker, and the next group may be free.
        return Choice(chosen, now if len(chosen) == most or not (chosen or slots.used) else self._cleared_at)


@compiled
def _held_in(cluster: str) -> QuerySet[Execution, Any]:
    return Execution.objects.filter(owner__cluster=cluster).values_list("lane").annotate(Count("pk"))


@compiled
def _signalled(work: Work) -> QuerySet[Execution, Any]:
    return work.signalled().values_list("pk", "lane")[:_MOST_SET_ASIDE_AT_ONCE]


@compiled
def _lock_signalled(work: Work, most: int) -> QuerySet[Execution, Any]:
    return locked(work.signalled()).values_list("pk")[:most]


@compiled
def _lock_due(work: Work, now: datetime, most: int) -> QuerySet[Execution, Any]:
    due = locked(work.unowned().filter(wake_at__lte=now)).order_by("wake_at").annotate(is_whole=WHOLE_RUN)
    return due.values_list("pk", "status", "is_whole", "workflow__max_concurrent_executions")[:most]
