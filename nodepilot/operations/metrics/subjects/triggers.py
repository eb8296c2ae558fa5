"""The counters and health of each trigger, and the watchers."""

from collections.abc import Iterator

from django.db.models import Count
from django.db.models.functions import Now
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from triggers.models.sources import Health, TriggerSource, WatcherLease

_PREFIX = "nodepilot_scheduler_triggers"
_LABELS = {"workflow": "version__name", "workflow_id": "workflow_id", "node": "node_id", "type": "type"}
_COUNTERS = {
    "fires": "Events that a trigger passed on to start a run.",
    "fires_skipped": "What arose while no leader watched, and so started no run.",
    "overlaps": "Starts that were skipped because another run was in their way.",
    "refusals": "Calls that a webhook refused.",
}


def collect() -> Iterator[Metric]:
    names = list(_LABELS)
    counters = {
        key: CounterMetricFamily(f"{_PREFIX}_{key}", text, labels=names) for key, text in _COUNTERS.items()
    }
    healthy = GaugeMetricFamily(f"{_PREFIX}_healthy", "0 if an enabled trigger cannot fire.", labels=names)
    last = GaugeMetricFamily(f"{_PREFIX}_last_fire_timestamp_seconds", "When it last fired.", labels=names)
    unwatched = set(TriggerSource.objects.unwatched().values_list("pk", flat=True))
    for row in TriggerSource.objects.values("pk", "health", "last_fired_at", *_LABELS.values(), *_COUNTERS):
        labels = [str(row[column]) for column in _LABELS.values()]
        for key, counter in counters.items():
            counter.add_metric(labels, row[key])
        if row["health"] != Health.OFF:
            healthy.add_metric(labels, row["health"] != Health.FAILING and row["pk"] not in unwatched)
        if row["last_fired_at"]:
            last.add_metric(labels, row["last_fired_at"].timestamp())
    yield from (*counters.values(), healthy, last, _watchers())


def _watchers() -> Metric:
    watchers = GaugeMetricFamily("nodepilot_scheduler_watchers", "Live watchers.", labels=["cluster", "role"])
    live = WatcherLease.objects.filter(expires_at__gt=Now())
    for cluster, is_leader, count in live.values_list("cluster", "is_leader").annotate(Count("pk")):
        watchers.add_metric([cluster, "leader" if is_leader else "standby"], count)
    return watchers
