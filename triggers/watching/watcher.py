"""One cluster's watcher: it stands by, leads when it can, and hands over when it is stopped."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from uuid import UUID

from django.conf import settings
from django.db import Error, connection
from django.utils import timezone

from nodepilot.core.outages import is_outage
from triggers.watching.lease import Lease
from triggers.watching.outbox import Outbox
from triggers.watching.reporting import Term
from triggers.watching.running_sources import RunningSources

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
_SECONDS_TO_RECONNECT = 3
_LEAST_SECONDS_TO_FLUSH = 5


class Watcher:
    def __init__(self, cluster: str, instance_id: UUID | None = None) -> None:
        self._cluster = cluster
        self._lease = Lease(cluster, instance_id)
        self._outbox = Outbox()
        self._sources: RunningSources | None = None
        self._depose_from = 0.0
        self._last_error = ""

    def watch(self, should_stop: Callable[[], bool]) -> None:
        try:
            while not should_stop():
                if not self._tick():
                    time.sleep(TICK_SECONDS)
        finally:
            self._leave()
            self._outbox.close()
            connection.close()

    def _tick(self) -> bool:
        """True if there is more to do at once. Through an outage the sources keep running."""
        try:
            self._lease.keep()
            if self._sources and self._sources.term.lease_id != self._lease.id:
                logger.warning("Another watcher has taken over the triggers; this one stands by.")
                self._sources.stop(wait=False)
                self._sources = None
            may_depose = time.monotonic() >= self._depose_from
            if not self._sources and self._lease.try_to_lead(may_depose=may_depose):
                term = Term(self._lease.id, timezone.now())
                self._sources = RunningSources(self._cluster, term, self._outbox)
                logger.info("This worker watches the triggers of the cluster '%s'.", self._cluster)
            return bool(self._sources and self._sources.update())
        except Error as error:
            if not is_outage(error) and str(error) != self._last_error:
                logger.exception("The watcher cannot read or write its tables.")
            self._last_error = str(error)
            # Whatever kept this watcher from the database may have kept a healthy leader from it too.
            self._depose_from = time.monotonic() + _SECONDS_TO_RECONNECT
            connection.close()
            return False

    def _leave(self) -> None:
        behind = self._sources.stop(wait=True) if self._sources else None
        is_flushed = self._flush()
        with suppress(Error):
            if behind is not None and is_flushed and (heir := self._lease.hand_over(behind)):
                logger.info("The triggers are handed over to the worker on %s.", heir.host)
            self._lease.leave()

    def _flush(self) -> bool:
        give_up_at = time.monotonic() + max(settings.NODEPILOT_STOP_GRACE_SECONDS, _LEAST_SECONDS_TO_FLUSH)
        while time.monotonic() < give_up_at:
            try:
                self._lease.keep()
            except Error:
                connection.close()
            if self._outbox.flush(TICK_SECONDS):
                return True
        return False
