"""What a trigger that is called, such as a webhook, notes for the triggers page and the metrics."""

from collections.abc import Sequence

from django.db.models import F, QuerySet
from django.utils import timezone

from executions.models import Execution
from executions.states import Status
from triggers.models.sources import Health, TriggerSource
from workflows.definition.problems import shorten
from workflows.models import Workflow


def note_firing(node_id: str, run: Execution) -> None:
    """Call it after `verbs.start`, in the same transaction."""
    rows = _row(run.workflow, node_id)
    for source in rows.select_for_update(no_key=True).defer("cursor_json"):
        rows.update(**changes_after(source, [run]))


def note_refusal(workflow: Workflow, node_id: str, reason: str) -> None:
    """Only the workflow's editors see the reason. Health stays as it is, since anyone can be refused."""
    _row(workflow, node_id).update(
        refusals=F("refusals") + 1, last_refusal=shorten(reason, 500), last_refusal_at=timezone.now()
    )


def changes_after(source: TriggerSource, runs: Sequence[Execution]) -> dict[str, object]:
    """To a source's columns, once it has started these runs. The caller holds its row."""
    if not runs:
        return {}
    was_held_up = source.is_held_up
    for run in runs:
        if run.status == Status.SKIPPED:
            source.overlaps += 1
            source.overlaps_in_a_row += 1
            source.overlapping_since = source.overlapping_since or run.created_at
            source.last_overlap_at = run.created_at
        else:
            source.overlaps_in_a_row, source.overlapping_since = 0, None
    last = runs[-1]
    counted = ("overlaps", "overlaps_in_a_row", "overlapping_since", "last_overlap_at")
    changes: dict[str, object] = {name: getattr(source, name) for name in counted}
    changes |= {"fires": F("fires") + len(runs), "last_fired_at": last.created_at, "last_run": last}
    if source.is_held_up:
        why = f"Its last {source.overlaps_in_a_row:,} starts were skipped. {last.error_message}"
        changes |= {"health": Health.FAILING, "failing_since": source.failing_since or last.created_at}
        changes |= {"last_error": why, "last_error_at": last.created_at}
    elif was_held_up:
        changes |= {"health": Health.HEALTHY, "failing_since": None}
    return changes


def _row(workflow: Workflow, node_id: str) -> QuerySet[TriggerSource]:
    return TriggerSource.objects.filter(workflow=workflow, node_id=node_id)
