"""Which runs wait for capacity, and which workflow holds it. A name is given only to those who may see it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Case, Count, Exists, F, Min, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Now
from django.utils import timezone

from executions.cluster.health import live_clusters
from executions.engine.slots import origin_of
from executions.models import DriverLease, Execution, Step
from executions.models.capacity import StepWait
from executions.models.runs import SUSPECT
from workflows.models import Workflow
from workflows.rights import Rights

RUN_SLOTS = "run slots"
SHORTEST_WAIT = timedelta(seconds=1)
"""A shorter one is ordinary."""
_LONGEST_WAIT_FOR_A_FREE_SLOT = timedelta(minutes=1)


@dataclass(frozen=True)
class Holder:
    """The workflow that has most of something. Runs count for the workflow at the top of their calls."""

    id: UUID | None = None
    name: str | None = None
    """Neither is set if the reader may not see it."""

    def __str__(self) -> str:
        return "another workflow" if self.name is None else f"'{self.name}'"


@dataclass(frozen=True)
class Wait:
    things: str
    holder: Holder | None
    step_id: str | None = None
    """Of the step that waits, unless it is the whole run."""


@dataclass(frozen=True)
class Shortage:
    cluster: str
    things: str
    runs: int
    since: datetime
    holder: Holder | None


def waits_for_capacity() -> Q:
    """A condition on runs: it waits for a slot, or one of its steps for something scarce."""
    return _lacks_a_slot() | Q(Exists(_step_waits().filter(execution=OuterRef("pk"))))


def waits_of(rights: Rights, run_ids: list[UUID]) -> dict[UUID, list[Wait]]:
    """Only those that wait are in it."""
    waits: dict[UUID, list[Wait]] = defaultdict(list)
    runs = Execution.objects.filter(pk__in=run_ids)
    lacking = dict(runs.filter(_lacks_a_slot()).values_list("pk", "cluster"))
    by_cluster = {cluster: _holder_of_slots(cluster) for cluster in set(lacking.values())}
    steps = _step_waits().filter(execution__in=run_ids).order_by("position")
    node_id = Step.objects.filter(execution=OuterRef("execution"), position=OuterRef("position")).values(
        "node_id"
    )
    rows = [(pk, RUN_SLOTS, by_cluster[cluster], None) for pk, cluster in lacking.items()]
    rows += steps.values_list("execution", "things", "holder", Subquery(node_id))
    holders = _holders(rights, [holder for _, _, holder, _ in rows])
    for pk, things, holder, step_id in rows:
        waits[pk].append(Wait(things, holders.get(holder), step_id))
    return dict(waits)


def shortages(rights: Rights) -> list[Shortage]:
    """What the runs that the reader may see are waiting for, in the clusters that have a worker."""
    now, visible = timezone.now(), rights.workflows()
    is_overdue = Q(wake_at__lte=now - _LONGEST_WAIT_FOR_A_FREE_SLOT)
    runs = Execution.objects.filter(
        cluster__in=live_clusters().values("name"), wake_at__lte=now - SHORTEST_WAIT
    ).filter(_lacks_a_slot() | is_overdue)
    steps = _step_waits()
    if rights.workflow_filter():
        # No index answers a CASE. Given a plain condition, SQLite walks a granted workflow's history.
        runs = runs.filter(Case(When(workflow__in=visible, then=True), default=False))
        steps = steps.filter(Case(When(execution__workflow__in=visible, then=True), default=False))
    rows = [
        (cluster, RUN_SLOTS, count, since, _holder_of_slots(cluster))
        for cluster, count, since in runs.values_list("cluster").annotate(Count("pk"), Min("wake_at"))
    ]
    by_things = defaultdict(list)
    for cluster, things, *wait in steps.values_list(
        "execution__cluster", "things", "execution", "since", "holder"
    ):
        by_things[cluster, things].append(wait)
    for key, waits in by_things.items():
        run_ids, times, held_by = zip(*waits, strict=True)
        rows.append((*key, len(set(run_ids)), min(times), Counter(held_by).most_common(1)[0][0]))
    holders = _holders(rights, [row[4] for row in rows])
    return [Shortage(*row[:4], holders.get(row[4])) for row in sorted(rows, key=lambda row: row[:2])]


def _live_drivers() -> QuerySet[DriverLease]:
    """When the last worker dies, nobody is left to remove its leases."""
    return DriverLease.objects.filter(expires_at__gt=Now())


def _lacks_a_slot() -> Q:
    drivers = _live_drivers().filter(cluster=OuterRef("cluster"))
    is_full = ~Q(Exists(drivers.filter(has_room=True)))
    return Q(wake_at__lte=timezone.now() - SHORTEST_WAIT) & Q(Exists(drivers)) & (SUSPECT | is_full)


def _step_waits() -> QuerySet[StepWait]:
    waits = StepWait.objects.filter(since__lte=timezone.now() - SHORTEST_WAIT)
    return waits.filter(epoch=F("execution__epoch"), execution__owner__expires_at__gt=Now())


def _holder_of_slots(cluster: str) -> UUID | None:
    leases = _live_drivers().filter(cluster=cluster).values("pk")
    rows = Execution.objects.filter(owner__in=leases).values_list("lane", "workflow").annotate(Count("pk"))
    held = Counter[UUID]()
    for lane, workflow_id, count in rows:
        held[UUID(origin) if (origin := origin_of(lane)) else workflow_id] += count
    return max(held, key=held.__getitem__, default=None)


def _holders(rights: Rights, workflow_ids: list[UUID | None]) -> dict[UUID | None, Holder]:
    wanted = set(filter(None, workflow_ids))
    visible: QuerySet[Workflow] = rights.workflows().filter(pk__in=wanted)
    names = dict(visible.values_list("pk", "name")) if wanted else {}
    return {pk: Holder(pk, names[pk]) if pk in names else Holder() for pk in wanted}


def forget_past_waits() -> None:
    """Those that a lost driver has left behind."""
    StepWait.objects.filter(Q(execution__owner=None) | ~Q(epoch=F("execution__epoch"))).delete()
