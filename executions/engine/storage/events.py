"""The events that steps wait for. What a driver calls here is safe to repeat."""

from datetime import datetime
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from executions.engine.storage import doorbell
from executions.models import Event, Signal

State = Event.State
NAME_RULE = "An event's name must have 1 to 200 printable characters."
USED = "Another wait of this run has used the event '{}'."


def is_name(name: str) -> bool:
    return 0 < len(name) <= 200 and name.isprintable()


def deliver(run_id: UUID, name: str, sealed_payload: str) -> bool:
    """False if it has come before, or comes too late. The caller holds the lock on the run's row."""
    in_time = _created(run_id, name).filter(state=State.OPEN).exclude(until__lte=timezone.now())
    if not in_time.update(state=State.DELIVERED, sealed_payload=sealed_payload):
        return False
    _signal(run_id, name)
    return True


def expect(run_id: UUID, name: str, until: datetime | None) -> None:
    """Call in the transaction that stores the Wait. A run drops signals for which no step waits yet."""
    if not _created(run_id, name).filter(state=State.OPEN).update(until=until):
        _signal(run_id, name)


def take(run_id: UUID, name: str, *, is_due: bool) -> Event:
    """Of a delivery and the timeout, the first to change the row wins."""
    if is_due:
        _named(run_id, name).filter(state=State.OPEN).update(state=State.TIMED_OUT)
    return _named(run_id, name).get()


def close(run_id: UUID, name: str) -> None:
    """Call in the transaction that stores what became of the wait."""
    _named(run_id, name).update(state=State.CLOSED, sealed_payload="")


def _named(run_id: UUID, name: str) -> QuerySet[Event]:
    return Event.objects.filter(execution_id=run_id, name=name)


def _created(run_id: UUID, name: str) -> QuerySet[Event]:
    Event.objects.bulk_create([Event(execution_id=run_id, name=name)], ignore_conflicts=True)
    return _named(run_id, name)


def _signal(run_id: UUID, name: str) -> None:
    Signal.objects.create(execution_id=run_id, kind=Signal.Kind.EVENT, message=name)
    doorbell.ring()
