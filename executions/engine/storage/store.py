"""A driver's one database connection, on a thread of its own. It outlasts outages."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence, Set
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import OuterRef, QuerySet, Subquery, UUIDField

from executions.engine.slots import Slots
from executions.engine.storage import claiming, lifecycle
from executions.engine.storage.changes import Changes, write
from executions.engine.storage.choosing import Chooser, SuspectChooser
from executions.engine.storage.claiming import Claimed, Message
from executions.engine.storage.lease import Identity, Lease, LeaseLost
from executions.engine.storage.set_aside import bring_back
from executions.models import DriverLease, Execution, Signal
from executions.states import Ending
from nodepilot.core.outages import end_idle_transactions, is_outage
from nodepilot.core.quick_sql import compiled

T = TypeVar("T")
logger = logging.getLogger(__name__)

_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 5


@dataclass(frozen=True)
class Polled:
    claimed: list[Claimed]
    messages: list[Message]
    look_again_at: datetime | None
    are_cleared: bool


@dataclass(frozen=True)
class Committed:
    refused: list[Changes]
    """They were not stored, so their runs must be dropped."""
    claimed: list[Claimed] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    calls_for_a_poll: bool = False


def limit_idle_transactions() -> None:
    """To the length of a lease. For drivers outside a cluster, whose connections all get this."""
    end_idle_transactions(connection, settings.NODEPILOT_LEASE_SECONDS)


@compiled
def _mail() -> QuerySet[Signal, Any]:
    # Without a join, which a planner with stale statistics would feed with every run.
    run = Execution.objects.filter(pk=OuterRef("execution"))
    # A foreign key's own field would leave SQLite's text as it is.
    owner = Subquery(run.values("owner"), output_field=UUIDField())
    return Signal.objects.filter(is_set_aside=False).values_list("pk", Subquery(run.values("epoch")), owner)


@compiled
def _lock_lease(lease_id: UUID) -> QuerySet[DriverLease, Any]:
    return DriverLease.objects.filter(pk=lease_id).select_for_update(no_key=True).values_list("pk")


class Store:
    """Jobs run in the order given. One that meets a database outage is repeated until it works."""

    def __init__(self, identity: Identity, on_lost: Callable[[], None]) -> None:
        self._identity = identity
        self._on_lost = on_lost
        self.lease = Lease(identity, on_lost)
        self._chooser = (
            SuspectChooser(identity.work.cluster, identity.lease_id)
            if identity.work.isolated
            else Chooser(identity.work, is_resident=identity.is_resident)
        )
        self._has_room = True
        self._is_over = self.lease.is_over
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._held: set[UUID] = set()
        self._delivered: set[tuple[UUID, int]] = set()
        self._may_own_more = False
        self._thread = threading.Thread(target=self._serve, name="store", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self._jobs.put((job, future))
        return future

    def call(self, job: Callable[[], T]) -> T:
        future = self.submit(job)
        while True:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                if future.done():
                    raise
                if not self._thread.is_alive():
                    raise LeaseLost from None

    def confirm_lease(self) -> None:
        """Returns only when no other driver can have taken over. Safe to call from any thread."""
        while self._is_over.is_set() or self.lease.age > self.lease.seconds * 0.8:
            self.call(self._renew)

    def close(self) -> None:
        """Give the lease up. If the database does not answer, it simply expires."""
        self._jobs.put(None)
        self._thread.join(timeout=5)
        self._is_over.set()

    def commit(self, group: Sequence[Changes], capacity: int, now: datetime) -> Committed:
        """A job. While slots are plenty, a loop's items and their ends come back with it, without a poll."""
        identity, spare = self._identity, capacity // 2 - len(self._held)
        is_calm = spare > 0 and not (self._chooser.is_contended or self._may_own_more)
        items = [child for each in group if not each.cancel_children_of for child in each.new_items]
        for item in items[:spare] if is_calm else ():
            claiming.take_new(item, identity.lease_id, now, identity.worker, identity.task)
        refused = self._write(group, self._held if is_calm else set())
        self._held -= {each.execution.pk for each in group if each.releases or each in refused}
        if refused or not is_calm:
            # The poll finds the items that are this driver's, whichever try has stored them.
            self._may_own_more |= any(item.owner_id for item in items)
            return Committed(
                refused,
                calls_for_a_poll=bool(refused) or any(each.releases or each.new_children for each in group),
            )
        claimed = claiming.load([item.pk for item in items[:spare]]) if items else []
        has_mail = any(each.ends and each.execution.parent_id in self._held for each in group)
        messages = self._unread(_mail()) if has_mail else []
        self._held.update(each.execution.pk for each in claimed)
        return Committed([], claimed, messages, any(map(self._may_make_runs_due, group)))

    def _may_make_runs_due(self, changes: Changes) -> bool:
        frees_a_slot = changes.ends and not changes.execution.scope and self._chooser.has_queued_runs
        return frees_a_slot or (changes.releases and not changes.ends) or changes.has_unowned_children

    def _write(self, group: Sequence[Changes], told_directly: Set[UUID]) -> list[Changes]:
        try:
            return write(self._identity.lease_id, group, told_directly)
        except Exception as error:
            if is_outage(error):
                raise
            if len(group) > 1:
                return [refused for each in group for refused in self._write([each], told_directly)]
            # The text of a database error may quote values.
            self.fail(group[0].execution, f"Its progress could not be stored: {type(error).__name__}.")
            return list(group)

    def fail(self, execution: Execution, message: str) -> None:
        """A job. Ends a run that this driver owns but cannot drive."""
        logger.error("run %s: %s", execution.pk, message, extra={"run_id": execution.pk})
        with transaction.atomic():
            mine = Execution.objects.filter(pk=execution.pk, owner_id=self._identity.lease_id)
            for locked in mine.select_for_update(no_key=True):
                lifecycle.close(locked, Ending.failed(message))
        self._held.discard(execution.pk)

    def poll(self, slots: Slots, now: datetime) -> Polled:
        """A job. Claims runs for the free slots, and reads the signals of all that this driver owns."""
        identity, room = self._identity, slots.room

        def take(run_ids: list[UUID]) -> None:
            # Locked, so that nobody reaps it while it gains runs. Renewing finds it gone.
            if self._has_room != (len(run_ids) < room) or not _lock_lease(identity.lease_id):
                self._renew(has_room=len(run_ids) < room)
            claiming.take(run_ids, identity.lease_id, now, identity.worker, identity.task)

        mail = _mail()
        signalled = any(owner is None for _, _, owner in mail)
        taken, wake, are_cleared, is_closed = self._chooser.claim(slots, now, take, signalled=signalled)
        if self._has_room != (has_room := len(taken) < room and not is_closed):
            self._renew(has_room=has_room)
        if self._may_own_more:
            # A commit can succeed although the connection broke before it said so.
            owned = Execution.objects.filter(owner_id=identity.lease_id).values_list("pk", flat=True)
            taken = list(set(owned) - self._held)
        claimed = claiming.load(taken) if taken else []
        if any(each.execution.epoch > 1 for each in claimed):
            bring_back([each.execution for each in claimed])
            mail = _mail()
        messages = self._unread(mail)
        self._held.update(taken)
        self._may_own_more = False
        return Polled(claimed, messages, wake, are_cleared)

    def _unread(self, mail: list[tuple[Any, ...]]) -> list[Message]:
        """They count as delivered from now on, so nothing in the job may fail after this."""
        mine = {(signal, epoch) for signal, epoch, owner in mail if owner == self._identity.lease_id}
        unread = [signal for signal, _ in mine - self._delivered]
        messages = claiming.read_messages(unread) if unread else []
        self._delivered = mine
        return messages

    def _serve(self) -> None:
        try:
            while True:
                try:
                    pause = min(self.lease.seconds / 4 - self.lease.age, _LONGEST_PAUSE_SECONDS)
                    item = self._jobs.get(timeout=max(pause, _SHORTEST_PAUSE_SECONDS))
                except queue.Empty:
                    item = (lambda: None, Future())
                if item is None:
                    break
                job, future = item
                try:
                    future.set_result(self._persist(job))
                except Exception as error:
                    future.set_exception(error)
                # An idle store must not keep the last commit's rows.
                del item, job, future
                if self._is_over.is_set():
                    self._on_lost()
                    return
            with transaction.atomic():
                lifecycle.reap(self.lease.row)
        except Error as error:
            logger.warning("The driver's lease was left to expire: %s", error)
        finally:
            connection.close()

    def _persist(self, job: Callable[[], T]) -> T:
        failures = 0
        while not self._is_over.is_set():
            self.lease.store_moved_at = time.monotonic()
            try:
                if connection.connection is None:
                    limit_idle_transactions()
                if self.lease.age >= self.lease.seconds / 4 and self.lease.is_earned:
                    self._renew()
                result = job()
            except Exception as error:
                if not is_outage(error):
                    raise
                if not failures:
                    logger.warning("The database is unavailable; trying until it is back: %s", error)
                failures += 1
                self._may_own_more = True
                connection.close()
                self._is_over.wait(min(0.05 * failures, 1))
            else:
                if failures:
                    logger.warning("The database is back.")
                return result
        raise LeaseLost

    def _renew(self, has_room: bool | None = None) -> None:
        self._has_room = self._has_room if has_room is None else has_room
        self.lease.renew(has_room=self._has_room and not self._identity.work.isolated)
