"""Counts an address's refused calls, in the database, so that the limit holds across processes and hosts.

Each route counts under names of its own. Valid calls are not counted.
"""

import logging
import math
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from nodepilot.core.errors import Throttled
from triggers.models import CallWindow

logger = logging.getLogger(__name__)

_MINUTE = timedelta(minutes=1)


def refuse_if_full(address: str, names: Sequence[str], limit: int) -> None:
    """Raises Throttled if all these counts have reached the limit."""
    window = CallWindow.objects.filter(pk=address).first()
    if not (window and _is_current(window, timezone.now())):
        return
    if all(window.refusals.get(name, 0) >= limit for name in names):
        raise throttled(window)


def count(address: str, names: Sequence[str], limit: int) -> CallWindow:
    """Raises each count by one. The first says what kind of call it was, in the words of the log."""
    # A flood is refused by reading alone, so it does not compete with runs for SQLite's write lock.
    refuse_if_full(address, names, limit)
    with transaction.atomic():
        window, is_new = CallWindow.objects.select_for_update().get_or_create(address=address)
        now = window.last_at = timezone.now()
        if not _is_current(window, now):
            window.refused_since, window.refusals = now, {}
        window.refusals |= {name: window.refusals.get(name, 0) + 1 for name in names}
        window.save()
    if is_new:
        CallWindow.objects.filter(last_at__lt=now - _MINUTE).delete()
    if window.refusals[names[0]] == limit:
        logger.warning("%s is throttled: %d of its %s were refused in a minute.", address, limit, names[0])
    return window


def throttled(window: CallWindow) -> Throttled:
    now = timezone.now()
    seconds = math.ceil(((window.refused_since or now) + _MINUTE - now).total_seconds())
    return Throttled("Too many calls from this address were refused.", max(seconds, 1))


def _is_current(window: CallWindow, now: datetime) -> bool:
    """All counts end together, so that Retry-After does not show which webhooks exist."""
    return window.refused_since is not None and abs(now - window.refused_since) < _MINUTE
