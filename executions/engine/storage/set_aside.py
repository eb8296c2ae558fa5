"""Keeps the signals of runs that wait for a slot out of every poll.

Such a run becomes due in a lane beside its own, so that it does not queue behind runs that have yet to start.
"""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import Value
from django.db.models.functions import Concat, Replace

from executions.models import Execution, Signal

_MARK = "+"
_OWN_LANE = Replace("lane", Value(_MARK))


def set_aside(run_ids: list[UUID], now: datetime) -> None:
    """The caller has locked the runs, which have no owner."""
    Signal.objects.filter(execution__in=run_ids).update(is_set_aside=True)
    Execution.objects.filter(pk__in=run_ids).update(wake_at=now, lane=Concat(_OWN_LANE, Value(_MARK)))


def bring_back(claimed: Sequence[Execution]) -> None:
    """The instances keep the lane that their slots were dealt to."""
    if run_ids := [run.pk for run in claimed if run.lane.endswith(_MARK)]:
        with transaction.atomic():
            Execution.objects.filter(pk__in=run_ids).update(lane=_OWN_LANE)
            Signal.objects.filter(execution__in=run_ids).update(is_set_aside=False)
