"""The health of workers and triggers, and what waits for a person."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q, QuerySet

from executions.alerts.access import visible_incidents
from executions.cluster.health import live_clusters
from executions.models import OnceKey
from executions.models.alerts import AlertIncident
from executions.once import verbs
from nodepilot.core.admin.display import badge
from triggers.admin import diagnose
from triggers.models.sources import Health, TriggerSource
from workflows.rights import Rights

MOST_LISTED = 5


@dataclass(frozen=True)
class Excerpt:
    """The first few of a list, and its length."""

    first: list[Any]
    total: int

    @classmethod
    def of(cls, rows: QuerySet[Any]) -> "Excerpt":
        return cls(list(rows[:MOST_LISTED]), rows.count())

    @property
    def more(self) -> int:
        return self.total - len(self.first)


@dataclass(frozen=True)
class Cluster:
    name: str
    workers: int
    workflows: int
    """The enabled ones."""
    live_runs: int


@dataclass(frozen=True)
class Workers:
    clusters: list[Cluster]
    any_alive: bool

    @property
    def alive(self) -> int:
        return sum(cluster.workers for cluster in self.clusters)

    @property
    def lacking(self) -> list[Cluster]:
        return [cluster for cluster in self.clusters if not cluster.workers]


@dataclass(frozen=True)
class Triggers:
    active: int
    failing: int
    unwatched: int
    troubled: Excerpt
    """Each is a source and its badge."""
    next_firings: list[TriggerSource]


def workers(rights: Rights, live_runs: Counter[str]) -> Workers:
    alive = Counter(live_clusters().values_list("name", flat=True))
    enabled = rights.workflows().filter(is_enabled=True).order_by()
    workflows = Counter(dict(enabled.values_list("cluster").annotate(Count("pk"))))
    # A run stays in the cluster that it started in, even if its workflow has moved.
    names = {*workflows, *live_runs}
    if rights.user is None or rights.user.has_perm("core.view_clusterheartbeat"):
        names |= {*alive}
    clusters = [Cluster(name, alive[name], workflows[name], live_runs[name]) for name in sorted(names)]
    return Workers(clusters, bool(alive))


def triggers(rights: Rights) -> Triggers:
    sources: QuerySet[Any] = TriggerSource.objects.for_lists().active()
    sources = sources.filter(rights.workflow_filter(through="workflow__"))
    unwatched, failing = Q(is_unwatched=True), Q(is_unwatched=False, health=Health.FAILING)
    counts = sources.aggregate(
        active=Count("pk"), failing=Count("pk", filter=failing), unwatched=Count("pk", filter=unwatched)
    )
    worst = sources.filter(failing | unwatched).order_by("is_unwatched", "workflow__name")[:MOST_LISTED]
    troubled = [(source, badge(*diagnose(source)[:2])) for source in worst]
    coming = sources.filter(is_unwatched=False, next_fire_at__isnull=False).order_by("next_fire_at")
    return Triggers(
        **counts,
        troubled=Excerpt(troubled, counts["failing"] + counts["unwatched"]),
        next_firings=list(coming[:MOST_LISTED]),
    )


def incidents(rights: Rights) -> Excerpt:
    # On its own, this condition is answered from the index of open incidents, whatever the rights add.
    still_open = AlertIncident.objects.filter(closed_at=None).values("pk")
    return Excerpt.of(visible_incidents(rights).filter(pk__in=still_open).defer("detail"))


def once_keys(rights: Rights) -> Excerpt:
    waiting = verbs.visible_keys(rights).filter(state=OnceKey.State.UNKNOWN)
    return Excerpt.of(waiting.select_related("workflow").order_by("-changed_at"))
