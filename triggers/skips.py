"""Keeps a trigger whose starts are skipped again and again from storing a run for each."""

from datetime import timedelta

from django.db.models import F

from executions.models import Execution
from executions.states import Status
from triggers.models.sources import TriggerSource
from triggers.types.contract import WatchedTrigger
from workflows.definition.catalog import catalog

MOST_RUNS_PER_HOUR = 100
"""Up to here, a skipped call gets a run, which shows its inputs and can be retried."""


def fold_into_previous(skipped: Execution) -> bool:
    """Counts the start on the trigger's latest run if that was skipped too, and gives it that run's id.

    The caller holds the workflow's row.
    """
    rows = TriggerSource.objects.filter(workflow=skipped.workflow_id, node_id=skipped.trigger_node)
    if skipped.resumes_id or not (source := rows.only("type", "folded_skips").first()):
        return False
    kind = catalog.get(source.type)
    # One time of a schedule says no more than the other.
    is_timed = isinstance(kind, WatchedTrigger) and kind.is_timed
    if isinstance(kind, WatchedTrigger) and not is_timed:
        # A caller is told of its skip. Of a file or a log entry, the run is the only record.
        return False
    own = Execution.objects.newest_of(skipped.workflow_id).filter(trigger_node=skipped.trigger_node)
    previous = own.only("status", "version", "resumes", "error_message").first()
    recent = own.filter(created_at__gt=skipped.created_at - timedelta(hours=1))
    if not (
        previous
        and (previous.status, previous.resumes_id) == (Status.SKIPPED, None)
        and previous.version_id == skipped.version_id
        and (is_timed or recent[MOST_RUNS_PER_HOUR - 1 :].exists())
    ):
        rows.exclude(folded_skips=0).update(folded_skips=0)
        return False
    rows.update(folded_skips=F("folded_skips") + 1)
    first = previous.error_message.partition("\n")[0]
    count = source.folded_skips + 1
    more = "1 later start was" if count == 1 else f"{count:,} later starts were"
    last = f"the last at {skipped.created_at:%Y-%m-%d %H:%M:%S} UTC: {skipped.error_message}"
    Execution.objects.filter(pk=previous.pk).update(error_message=f"{first}\n{more} skipped too, {last}")
    skipped.pk = previous.pk
    return True
