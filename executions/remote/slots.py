"""Waiting for what other steps hold, such as a place among a host's shells or a database's connections."""

import random
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol, TypeVar
from weakref import WeakValueDictionary

from django.conf import settings
from django.db import IntegrityError, transaction

from executions.activities.contract import StepContext
from executions.connectors.sql.database import Database
from executions.connectors.stopping import StopToken, holding
from executions.models import HostSlot

T = TypeVar("T")

_LONGEST_PAUSE_SECONDS = 0.5
_gates: WeakValueDictionary[object, threading.Semaphore] = WeakValueDictionary()
_gates_lock = threading.Lock()


class Caller(Protocol):
    """The part of a step's context that a connection needs. A connection test has one too."""

    stop: StopToken

    def query(self, function: Callable[[], T]) -> T: ...

    def queued(self, reason: str) -> AbstractContextManager[None]: ...

    def hide(self, secret: str) -> None: ...


def wait_for(attempt: Callable[[], T | None], caller: Caller, reason: str) -> T:
    """Repeat the attempt until it yields something. The reason is shown only if the first one does not."""
    if result := attempt():
        return result
    pause = 0.02
    with caller.queued(reason):
        while True:
            caller.stop.wait(pause * random.uniform(0.5, 1))
            caller.stop.check()
            if result := attempt():
                return result
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)


def host_slot(hostname: str, step: StepContext) -> AbstractContextManager[None]:
    host, cap = hostname.lower().removesuffix("."), settings.NODEPILOT_WINRM_PER_HOST
    return slot(host, cap, f"Waiting for one of the {cap} sessions on {hostname}.", step)


@contextmanager
def slot(host: str, cap: int, reason: str, step: StepContext) -> Iterator[None]:
    """One of `cap` places under this name. It belongs to the driver's lease, so a crash frees it."""
    ticket = uuid.uuid4()
    with _gate(host, cap, step, reason):  # So that the others of this process do not poll the database.
        wait_for(lambda: step.query(lambda: _take(host, cap, ticket, step.lease_id)), step, reason)
        try:
            yield
        finally:
            step.query(HostSlot.objects.filter(pk=ticket).delete)


def connection_slot(database: Database, step: StepContext) -> AbstractContextManager[None]:
    """Counted in this process alone. A database seldom takes more than a hundred connections."""
    cap = settings.NODEPILOT_SQL_PER_DATABASE
    reason = f"Waiting for one of the {cap} connections to the database."
    return _gate((database.host, database.port, database.name), cap, step, reason, quiet_seconds=0.5)


def _gate(
    key: object, cap: int, step: StepContext, reason: str, quiet_seconds: float = 0
) -> AbstractContextManager[None]:
    """Lets `cap` of this process's steps through. A wait of up to `quiet_seconds` is not shown."""
    with _gates_lock:
        gate = _gates.setdefault(key, threading.Semaphore(cap))
    return holding(gate, step.stop, lambda: step.queued(reason), quiet_seconds)


def _take(host: str, cap: int, ticket: uuid.UUID, lease_id: uuid.UUID) -> bool:
    taken = dict(HostSlot.objects.filter(host=host).values_list("number", "pk"))
    if ticket in taken.values():
        return True
    for number in set(range(cap)) - taken.keys():
        try:
            with transaction.atomic():
                HostSlot.objects.create(pk=ticket, host=host, number=number, lease_id=lease_id)
        except IntegrityError:
            continue
        return True
    return False
