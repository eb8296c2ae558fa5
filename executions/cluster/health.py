"""Whether there is a worker to run anything."""

from datetime import timedelta

from django.db.models import QuerySet
from django.db.models.functions import Now

from nodepilot.core.models import ClusterHeartbeat

SILENT_SECONDS_UNTIL_DEAD = 15


def live_clusters() -> QuerySet[ClusterHeartbeat]:
    """Judged by the database's clock, since the hosts' clocks may differ."""
    return ClusterHeartbeat.objects.filter(seen_at__gte=Now() - timedelta(seconds=SILENT_SECONDS_UNTIL_DEAD))


def worker_command(cluster: str) -> str:
    return "nodepilot worker" if cluster == "default" else f"nodepilot worker --cluster {cluster}"


def missing_worker_warning(cluster: str) -> str | None:
    if live_clusters().filter(name=cluster).exists():
        return None
    return (
        f"No worker of the cluster '{cluster}' is alive. Runs wait and no schedule fires until you start "
        f"one with '{worker_command(cluster)}'."
    )
