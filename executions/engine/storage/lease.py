"""A driver's lease. It is renewed for as long as each of the driver's threads gets on with its work."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import Expression
from django.db.models.functions import Now

from executions.connectors.stopping import Stopped
from executions.engine.storage.claiming import Work
from executions.models import DriverLease

logger = logging.getLogger(__name__)

SECONDS_TO_RECONNECT = 3
"""After an outage, every lease has expired. A healthy driver renews its own within this time."""

SECONDS_UNTIL_STUCK = 60
"""For one event or one try at a commit. It is well above the 30 seconds of a wait for SQLite's lock."""

_SECONDS_BETWEEN_TRIES = 0.5


class LeaseLost(Stopped):
    """Another process has taken this driver's runs away, or the driver is closing."""


@dataclass(frozen=True)
class Identity:
    """Who a driver is, and which runs it takes."""

    work: Work
    worker: str = ""
    task: str = ""
    cluster_instance: UUID | None = None
    is_resident: bool = False
    lease_id: UUID = field(default_factory=uuid.uuid4)

    def take_lease(self) -> None:
        DriverLease.objects.create(
            pk=self.lease_id,
            cluster=self.work.cluster,
            cluster_instance=self.cluster_instance,
            is_resident=self.is_resident,
            has_room=not self.work.isolated,
            pid=os.getpid(),
            expires_at=_expiry(),
        )


def _expiry() -> Expression:
    return Now() + timedelta(seconds=settings.NODEPILOT_LEASE_SECONDS)


class Lease:
    """The store renews it between its jobs. During a long one, a thread with its own connection does."""

    def __init__(self, identity: Identity, on_lost: Callable[[], None]) -> None:
        self.row = DriverLease.objects.filter(pk=identity.lease_id)
        self.seconds: int = settings.NODEPILOT_LEASE_SECONDS
        self.is_over = threading.Event()
        self.loop_moved_at = self.store_moved_at = self._began_at = time.monotonic()
        """Each thread sets its own whenever it takes up something new, and several times a lease if idle."""
        self._on_lost = on_lost
        self._renewed_at: float | None = None
        threading.Thread(target=self._stand_in, name="lease", daemon=True).start()

    @property
    def age(self) -> float:
        return float("inf") if self._renewed_at is None else time.monotonic() - self._renewed_at

    @property
    def is_earned(self) -> bool:
        return time.monotonic() - min(self.loop_moved_at, self.store_moved_at) < SECONDS_UNTIL_STUCK

    def renew(self, **fields: bool) -> None:
        """An expired lease can be renewed as long as nobody has reaped it."""
        began = time.monotonic()
        if self.is_over.is_set() or not self.row.update(expires_at=_expiry(), **fields):
            self.is_over.set()
            raise LeaseLost
        # Inside a transaction it counts only once that commits.
        transaction.on_commit(lambda: setattr(self, "_renewed_at", began))

    def _stand_in(self) -> None:
        while not self.is_over.wait(max(self._seconds_until_overdue(), _SECONDS_BETWEEN_TRIES)):
            if self._seconds_until_overdue() <= 0 and self.is_earned:
                try:
                    # The store reports an outage.
                    with suppress(Error):
                        self.renew()
                except LeaseLost:
                    self._on_lost()
                finally:
                    connection.close()

    def _seconds_until_overdue(self) -> float:
        return (self._renewed_at or self._began_at) + self.seconds * 0.4 - time.monotonic()
