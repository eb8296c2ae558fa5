"""Which watcher leads. Times are the database's, and a lease is lost only when another watcher takes it."""

import socket
import time
import uuid
from collections.abc import Collection
from datetime import datetime, timedelta

from django.conf import settings
from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Coalesce, Now
from django.utils import timezone

from triggers.models.sources import Health, TriggerSource, WatcherLease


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
                self._remove(leaders.filter(expires_at__lte=Now()).exclude(pk=self.id))
                return bool(self._own().update(is_leader=True, expires_at=Now() + self._length))
        except IntegrityError:
            return False

    @transaction.atomic
    def hand_over(self, except_sources: Collection[uuid.UUID]) -> WatcherLease | None:
        """Leave, and let a running standby carry on from the cursors. Returns that standby."""
        if not self._own().filter(is_leader=True).delete()[0]:
            return None
        standbys = self._all.filter(expires_at__gt=Now()).order_by("-expires_at")
        sources = self._sources().exclude(pk__in=except_sources)
        if heir := standbys.select_for_update().first():
            self._all.filter(pk=heir.pk).update(is_leader=True)
            sources.update(handed_to=heir.pk)
        else:
            _note_downtime(sources, timezone.now())
        return heir

    def leave(self) -> None:
        self._own().delete()

    def _join(self) -> None:
        self.id = uuid.uuid4()
        if self._instance_id:
            # A cluster has one watcher at a time, so there is no need to wait for that one's lease.
            self._remove(self._all.filter(cluster_instance=self._instance_id))
        host = socket.gethostname()
        self._all.create(
            pk=self.id,
            cluster=self._cluster,
            cluster_instance=self._instance_id,
            host=host,
            expires_at=Now() + self._length,
        )

    @transaction.atomic
    def _remove(self, dead: QuerySet[WatcherLease]) -> None:
        """A leader among them watched until it last renewed its lease."""
        expiry = dead.filter(is_leader=True).values_list("expires_at", flat=True).first()
        if dead.delete()[0] and expiry:
            _note_downtime(self._sources(), expiry - self._length)

    def _own(self) -> QuerySet[WatcherLease]:
        return self._all.filter(pk=self.id)

    def _sources(self) -> QuerySet[TriggerSource]:
        return TriggerSource.objects.active().filter(cluster=self._cluster)


def _note_downtime(sources: QuerySet[TriggerSource], start: datetime) -> None:
    """A quiet source's cursor stays at its last event, so it cannot tell when the watching ended."""
    up_to_date = sources.filter(is_watched=True, watched_until=None).exclude(health=Health.STARTING)
    # A frozen leader may hold a row, and must not hold up its heir.
    free = up_to_date.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True)
    sources.filter(pk__in=list(free)).update(watched_until=Coalesce("failing_since", Value(start)))
