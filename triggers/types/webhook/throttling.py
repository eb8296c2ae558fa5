"""Counts an address's refused calls, in the database, so that the limit holds across processes and hosts.

Calls with the right secret are not counted. An address that is over its limit gets 429 in place of 404,
whatever it called, and each webhook notes only that many of its refusals.
"""

import logging
import math
from collections.abc import Sequence
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from nodepilot.core.errors import Throttled
from triggers.models import CallWindow
from triggers.models.sources import TriggerSource
from triggers.notes import note_refusal
from triggers.rate_limit import forget_old_windows
from triggers.types.webhook.endpoints import Endpoint
from workflows.models import Workflow

logger = logging.getLogger(__name__)

_MINUTE = timedelta(minutes=1)
_ALL = "all"


def refuse_guessing(address: str, workflow: Workflow) -> None:
    """Goes before the check of a secret that is short enough to be guessed. Any answer would be a hint."""
    window, now = _window(address).first(), timezone.now()
    if window and _is_full(window, str(workflow.pk), now):
        raise _throttled(window, now)


def count_refusal(address: str, webhooks: Sequence[tuple[Workflow, Endpoint]], reason: str) -> None:
    """Notes the reason for each webhook that may have been meant. Raises Throttled if it is one too many."""
    keys = [_ALL, *(str(workflow.pk) for workflow, _ in webhooks)]
    window, now = _window(address).first(), timezone.now()
    if window is None:
        forget_old_windows()
    elif all(_is_full(window, key, now) for key in keys):
        # A flood is refused by reading alone, so it does not compete with runs for SQLite's write lock.
        raise _throttled(window, now)
    limit = settings.NODEPILOT_WEBHOOK_CALLS_PER_MINUTE
    with transaction.atomic():
        window, _ = CallWindow.objects.select_for_update().get_or_create(address=address)
        now = window.last_at = timezone.now()
        if not _is_current(window, now):
            window.refused_since, window.refusals = now, {}
        window.refusals |= {key: window.refusals.get(key, 0) + 1 for key in keys}
        window.save()
    for workflow, endpoint in webhooks:
        count = window.refusals[str(workflow.pk)]
        if count <= limit:
            note_refusal(workflow, endpoint.node.id, f"From {address}: {reason}")
        if count <= limit <= window.refusals[_ALL]:
            source = TriggerSource.objects.filter(workflow=workflow, node_id=endpoint.node.id)
            source.update(last_throttled_at=now)
    if window.refusals[_ALL] == limit:
        logger.warning("%s is throttled: %d of its webhook calls were refused in a minute.", address, limit)
    elif window.refusals[_ALL] > limit:
        raise _throttled(window, now)


def _window(address: str) -> QuerySet[CallWindow]:
    return CallWindow.objects.filter(pk=address)


def _is_current(window: CallWindow, now: datetime) -> bool:
    """All counts end together, so that Retry-After does not show which webhooks exist."""
    return window.refused_since is not None and abs(now - window.refused_since) < _MINUTE


def _is_full(window: CallWindow, key: str, now: datetime) -> bool:
    count: int = window.refusals.get(key, 0)
    return _is_current(window, now) and count >= settings.NODEPILOT_WEBHOOK_CALLS_PER_MINUTE


def _throttled(window: CallWindow, now: datetime) -> Throttled:
    left = (window.refused_since or now) + _MINUTE - now
    return Throttled(
        "Too many calls from this address were refused.", max(math.ceil(left.total_seconds()), 1)
    )
