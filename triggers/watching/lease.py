"""Which watcher leads. Times are the database's, and a lease is lost only when another watcher takes it."""

import socket
import time
import uuid
from collections.abc import Collection
from datetime import timedelta

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from triggers.models.sources import TriggerSource, WatcherLease


class Lease:
    def __init__(self, cluster: str, instance_id: uuid.UUID | None) -> None:
        self.id = uuid.uuid4()
        self._cluster, self._instance_id = cluster, instance_id
        self._all = WatcherLease.objects.filter(cluster=cluster)
        self._length = timedelta(seconds=settings.NODEPILOT_LEASE_SECONDS)
        self._renew_at = 0.0

    def keep(self) -> None:
        """A lease that was lost stands by again, under a new id."""
        if time.monotonic() < self._renew_at:
            return
        if not self._own().update(expires_at=Now() + self._length):
            self._join()
        self._renew_at = time.monotonic() + self._length.total_seconds() / 4

    def try_to_lead(self, *, may_depose: bool) -> bool:
        """Also true once a leader has handed over to this watcher."""
        leaders = self._all.filter(is_leader=True)
        live = leaders.filter(Q(expires_at__gt=Now()) | Q(pk=self.id)) if may_depose else leaders
        if leader_id := live.values_list("pk", flat=True).first():
            return leader_id == self.id
        try:
            with transaction.atomic():
                leaders.filter(expires_at__lte=Now()).exclude(pk=self.id).delete()
                return bool(self._own().update(is_leader=True, expires_at=Now() + self._length))
        except IntegrityError:
            return False

    @transaction.atomic
    def hand_over(self, except_sources: Collection[uuid.UUID]) -> WatcherLease | None:
        """Leave, and let a running standby carry on from the cursors. Returns that standby."""
        if not self._own().filter(is_leader=True).delete()[0]:
            return None
        standbys = self._all.filter(expires_at__gt=Now()).order_by("-expires_at")
        if heir := standbys.select_for_update().first():
            self._all.filter(pk=heir.pk).update(is_leader=True)
            sources = TriggerSource.objects.active().filter(cluster=self._cluster)
            sources.exclude(pk__in=except_sources).update(handed_to=heir.pk)
        return heir

    def leave(self) -> None:
        self._own().delete()

    def _join(self) -> None:
        self.id = uuid.uuid4()
        if self._instance_id:
            # A cluster has one watcher at a time, so there is no need to wait for that one's lease.
            self._all.filter(cluster_instance=self._instance_id).delete()
        host = socket.gethostname()
        self._all.create(
            pk=self.id,
            cluster=self._cluster,
            cluster_instance=self._instance_id,
            host=host,
            expires_at=Now() + self._length,
        )

    def _own(self) -> QuerySet[WatcherLease]:
        return self._all.filter(pk=self.id)
