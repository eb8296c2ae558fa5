"""The django-q2 tasks."""

from datetime import timedelta

from django.db.models.functions import Now
from django.utils import timezone
from django_q.conf import Conf

from executions.cluster.instance import Instance
from executions.cluster.long_tasks import LongTask, stop_check
from executions.connectors.powershell.pool import close_pool
from triggers.models.sources import Firing, SkippedWindow, WatcherLease

WATCHER = LongTask(f"{__name__}.watch_triggers")
RECEIPTS_KEPT = timedelta(days=1)
WINDOWS_KEPT = timedelta(days=90)
_MOST_PRUNED_AT_ONCE = 20_000


def watch_triggers() -> str:
    """Lead or stand by, until the cluster stops."""
    from triggers.watching.watcher import Watcher

    instance = Instance.current()
    should_stop = stop_check(instance)
    if instance is None or should_stop():
        return "Not needed."
    with WATCHER.turn(instance) as is_ours:
        if not is_ours:
            return "Not needed."
        try:
            Watcher(Conf.CLUSTER_NAME, instance.id).watch(should_stop)
        finally:
            close_pool()
    return "Stopped."


def prune() -> None:
    now = timezone.now()
    old = Firing.objects.filter(seen_at__lt=now - RECEIPTS_KEPT).values("pk")[:_MOST_PRUNED_AT_ONCE]
    Firing.objects.filter(pk__in=old).delete()
    SkippedWindow.objects.filter(end__lt=now - WINDOWS_KEPT).delete()
    WatcherLease.objects.filter(is_leader=False, expires_at__lt=Now() - timedelta(hours=1)).delete()
