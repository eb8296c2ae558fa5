"""Gauges of live runs, queues and sessions. Each query reads only live runs or a small table."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Count, Min
from django.utils import timezone
from django_q.models import OrmQ
from prometheus_client.core import GaugeMetricFamily, Metric

from executions.cluster.health import live_clusters
from executions.models import Execution, HostSlot, OnceKey
from workflows.models import Credential, Workflow


def collect() -> Iterator[Metric]:
    now, runs = timezone.now(), Execution.objects
    clusters = dict.fromkeys(["default", *Workflow.objects.values_list("cluster", flat=True).distinct()], 0)

    def by_cluster(name: str, text: str, rows: Iterable[Any]) -> Metric:
        return _gauge(name, text, ["cluster"], (clusters | dict(rows)).items())

    live = runs.live().whole().values_list("cluster", "status").annotate(Count("pk"))
    yield _gauge("runs_live", "Runs that have not ended.", ["cluster", "status"], live)
    due = runs.filter(wake_at__lte=now).values_list("cluster")
    yield by_cluster("backlog_runs", "Runs that are due and wait for a worker.", due.annotate(Count("pk")))
    waits = [(cluster, (now - since).total_seconds()) for cluster, since in due.annotate(Min("wake_at"))]
    yield by_cluster("backlog_oldest_seconds", "How long the first of them has waited.", waits)
    queued = runs.live().filter(queued_at__isnull=False).values_list("cluster").annotate(Count("pk"))
    yield by_cluster("runs_queued", "Runs that wait for a slot under their workflow's limit.", queued)
    workers = live_clusters().values_list("name").annotate(Count("pk"))
    yield by_cluster("workers", "Workers with a fresh heartbeat.", workers)
    yield _gauge("backlog_tasks", "Messages in the task queue.", [], [(OrmQ.objects.count(),)])
    unknown = OnceKey.objects.filter(state=OnceKey.State.UNKNOWN).count()
    yield _gauge("once_keys_unknown", "Effects whose outcome is unknown.", [], [(unknown,)])

    sessions = (
        HostSlot.objects.exclude(number=HostSlot.NEXT_IN_LINE).values_list("host").annotate(Count("pk"))
    )
    yield _gauge("winrm_sessions", "Open WinRM sessions.", ["host"], sessions)
    held = Credential.objects.filter(held_at__isnull=False).count()
    yield _gauge("winrm_credentials_on_hold", "Credentials whose logon was denied.", [], [(held,)])


def _gauge(name: str, text: str, labels: list[str], rows: Iterable[Any]) -> Metric:
    gauge = GaugeMetricFamily(f"nodepilot_{name}", text, labels=labels)
    for *values, amount in rows:
        gauge.add_metric(values, amount)
    return gauge
