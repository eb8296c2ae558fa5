"""What a trigger that is called, such as a webhook, notes for the triggers page and the metrics."""

from collections.abc import Sequence

from django.db.models import F, QuerySet
from django.utils import timezone

from executions.models import Execution
from executions.states import Status
from triggers.models.sources import TriggerSource
from workflows.definition.problems import shorten
from workflows.models import Workflow


def note_firing(node_id: str, run: Execution) -> None:
    """Call it after `verbs.start`, in the same transaction."""
    _row(run.workflow, node_id).update(**changes_after([run]))


def note_refusal(workflow: Workflow, node_id: str, reason: str) -> None:
    """Only the workflow's editors see the reason. Health stays as it is, since anyone can be refused."""
    _row(workflow, node_id).update(
        refusals=F("refusals") + 1, last_refusal=shorten(reason, 500), last_refusal_at=timezone.now()
    )


def changes_after(runs: Sequence[Execution]) -> dict[str, object]:
    """To a source's columns, once it has started these runs."""
    changes: dict[str, object] = {}
    if runs:
        changes |= {
            "fires": F("fires") + len(runs),
            "last_fired_at": runs[-1].created_at,
            "last_run": runs[-1],
        }
    if skipped := [run for run in runs if run.status == Status.SKIPPED]:
        changes |= {"overlaps": F("overlaps") + len(skipped), "last_overlap_at": skipped[-1].created_at}
    return changes


def _row(workflow: Workflow, node_id: str) -> QuerySet[TriggerSource]:
    return TriggerSource.objects.filter(workflow=workflow, node_id=node_id)
