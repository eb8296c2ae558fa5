"""Messages that start drivers. They carry no data, so a lost or doubled one is harmless."""

from django.db.models.functions import Now
from django.utils import timezone
from django_q.models import OrmQ
from django_q.tasks import async_task

from executions.models import DriverLease

DRIVER_TASK = "executions.cluster.tasks.execute_runs"


def enqueue_driver(queue: str, **options: bool) -> None:
    async_task(DRIVER_TASK, cluster=queue, timeout=-1, **options)


def wake_driver(cluster: str) -> None:
    """Ask for a driver, unless a live one has room or a message is waiting already."""
    with_room = DriverLease.objects.filter(cluster=cluster, has_room=True, expires_at__gt=Now())
    # A locked message does not count: the cluster that took it may have died.
    if not with_room.exists() and not OrmQ.objects.filter(key=cluster, lock__lte=timezone.now()).exists():
        enqueue_driver(cluster)
