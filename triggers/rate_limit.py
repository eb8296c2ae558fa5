"""How often one address may call. The count is in the database, so it holds across processes and hosts."""

import math
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from triggers.models import CallWindow

_WINDOW = timedelta(minutes=1)


def admit_call(address: str) -> int | None:
    """Counts the call. If it is one too many, returns the seconds to wait instead."""
    return _admit(address, "times", settings.NODEPILOT_TRIGGER_CALLS_PER_MINUTE)


def admit_webhook(address: str) -> int | None:
    """Like `admit_call`, on a budget of its own."""
    return _admit(address, "webhook_times", settings.NODEPILOT_WEBHOOK_CALLS_PER_MINUTE)


def _admit(address: str, column: str, limit: int) -> int | None:
    # A flood is refused by reading alone, so it does not compete with runs for SQLite's write lock.
    seen = CallWindow.objects.filter(pk=address).first()
    if seen and (wait := _wait(getattr(seen, column), limit, timezone.now())):
        return wait
    if not seen:
        CallWindow.objects.filter(last_at__lt=timezone.now() - _WINDOW).delete()
    with transaction.atomic():
        window, _ = CallWindow.objects.select_for_update().get_or_create(address=address)
        now = timezone.now()
        if wait := _wait(getattr(window, column), limit, now):
            return wait
        setattr(window, column, [*_recent(getattr(window, column), now), now.timestamp()])
        window.last_at = now
        window.save()
    return None


def _wait(times: list[float], limit: int, now: datetime) -> int | None:
    recent = _recent(times, now)
    if len(recent) < limit:
        return None
    return max(math.ceil(recent[-limit] - (now - _WINDOW).timestamp()), 1)


def _recent(times: list[float], now: datetime) -> list[float]:
    since = (now - _WINDOW).timestamp()
    return [time for time in times if time > since]
