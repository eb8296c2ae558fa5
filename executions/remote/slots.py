"""Waiting for what other steps hold, such as a place among a host's shells or a database's connections."""

import random
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol, TypeVar
from weakref import WeakValueDictionary

from django.conf import settings
from django.db import IntegrityError, transaction

from executions.activities.contract import Scarce, StepContext
from executions.connectors.sharing import Owner, Shares, kept_of
from executions.connectors.sql.database import Database
from executions.connectors.stopping import StopToken
from executions.models import HostSlot

T = TypeVar("T")

_LONGEST_PAUSE_SECONDS = 0.5
_gates: WeakValueDictionary[object, Shares] = WeakValueDictionary()
_gates_lock = threading.Lock()


class Caller(Protocol):
    """The part of a step's context that a connection needs. A connection test has one too."""

    stop: StopToken

    def query(self, function: Callable[[], T]) -> T: ...

    def queued(self, reason: str, scarce: Scarce | None = None, /) -> AbstractContextManager[None]: ...

    def hide(self, secret: str) -> None: ...


def wait_for(
    attempt: Callable[[], T | None], caller: Caller, reason: str, scarce: Callable[[], Scarce] | None = None
) -> T:
    """Repeat the attempt until it yields something. The reason is shown only if the first one does not."""
    if result := attempt():
        return result
    pause = 0.02
    with caller.queued(reason, scarce() if scarce else None):
        while True:
            caller.stop.wait(pause * random.uniform(0.5, 1))
            caller.stop.check()
            if result := attempt():
                return result
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)


def host_slot(hostname: str, step: StepContext) -> AbstractContextManager[None]:
    host, cap = hostname.lower().removesuffix("."), settings.NODEPILOT_WINRM_PER_HOST
    return slot(
        host, cap, f"Waiting for one of the {cap} sessions on {hostname}.", "sessions on a machine", step
    )


@contextmanager
def slot(host: str, cap: int, reason: str, things: str, step: StepContext) -> Iterator[None]:
    """One of `cap` places under this name. It belongs to the driver's lease, so a crash frees it."""
    ticket = HostSlot(pk=uuid.uuid4(), host=host, lease_id=step.lease_id, workflow_id=step.workflow_id)
    # The gate decides whose turn it is, and keeps the others of this process from polling the database.
    with _gate(host, cap, reason, things, step):
        try:
            wait_for(
                lambda: step.query(lambda: _take(ticket, cap)),
                step,
                reason,
                lambda: Scarce(things, step.query(lambda: _holder(host))),
            )
            yield
        finally:
            step.query(HostSlot.objects.filter(pk=ticket.pk).delete)


def connection_slot(database: Database, step: StepContext) -> AbstractContextManager[None]:
    """Counted in this process alone. A database seldom takes more than a hundred connections."""
    key, cap = (database.host, database.port, database.name), settings.NODEPILOT_SQL_PER_DATABASE
    reason = f"Waiting for one of the {cap} connections to the database."
    return _gate(key, cap, reason, "connections to a database", step, quiet_seconds=0.1)


def _gate(
    key: object, cap: int, reason: str, things: str, step: StepContext, quiet_seconds: float = 0
) -> AbstractContextManager[None]:
    """Lets `cap` of this process's steps through. A wait of up to `quiet_seconds` is not shown."""
    with _gates_lock:
        gate = _gates.setdefault(key, Shares(cap))
    return gate.place(
        step.workflow_id, step.stop, lambda holder: step.queued(reason, Scarce(things, holder)), quiet_seconds
    )


def _take(ticket: HostSlot, cap: int) -> bool:
    """As in `Shares`, the last places are for workflows that have none, here over all workers.

    Such a workflow gets in line. By polling alone it would lose each place to the worker that freed it.
    """
    rows = {each.number: each for each in HostSlot.objects.filter(host=ticket.host)}
    is_next = rows.get(HostSlot.NEXT_IN_LINE) == ticket
    if ticket in rows.values() and not is_next:
        return True
    others = [each for each in rows.values() if each != ticket]
    has_one = not is_next and any(each.workflow_id == ticket.workflow_id for each in others)
    has_room = len(others) < cap - (kept_of(cap) if has_one else 0)
    if not has_room and (has_one or HostSlot.NEXT_IN_LINE in rows):
        return False
    ticket.number = min(set(range(cap)) - set(rows)) if has_room else HostSlot.NEXT_IN_LINE
    try:
        with transaction.atomic():
            ticket.save(force_insert=not is_next)
    except IntegrityError:  # Another worker was quicker.
        return False
    return has_room


def _holder(host: str) -> Owner:
    taken = HostSlot.objects.filter(host=host).exclude(number=HostSlot.NEXT_IN_LINE)
    held = Counter(taken.values_list("workflow_id", flat=True))
    return max(held, key=held.__getitem__, default=None)
