"""How often one address may call. The count is in the database, so it holds across processes and hosts."""

import math
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from nodepilot.core.errors import Throttled
from triggers.models import CallWindow

_WINDOW = timedelta(minutes=1)


def admit_call(address: str) -> None:
    """Counts the call, or raises Throttled if it is one too many."""
    limit = settings.NODEPILOT_TRIGGER_CALLS_PER_MINUTE
    if seen := CallWindow.objects.filter(pk=address).first():
        # A flood is refused by reading alone, so it does not compete with runs for SQLite's write lock.
        _within_limit(seen.times, limit, timezone.now())
    else:
        forget_old_windows()
    with transaction.atomic():
        window, _ = CallWindow.objects.select_for_update().get_or_create(address=address)
        now = window.last_at = timezone.now()
        window.times = [*_within_limit(window.times, limit, now), now.timestamp()]
        window.save()


def forget_old_windows() -> None:
    CallWindow.objects.filter(last_at__lt=timezone.now() - _WINDOW).delete()


def _within_limit(times: list[float], limit: int, now: datetime) -> list[float]:
    """The calls that still count, if they leave room for another."""
    since = (now - _WINDOW).timestamp()
    recent = [time for time in times if time > since]
    if len(recent) >= limit:
        raise Throttled("This address has called too often.", max(math.ceil(recent[-limit] - since), 1))
    return recent
