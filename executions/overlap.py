"""What becomes of a new run while others are in its way."""

from collections.abc import Callable
from typing import Literal

from django.utils import timezone

from executions.models import Execution
from executions.states import Status
from workflows.models import Workflow
from workflows.verbs.locking import hold_row

Overlap = Literal["skip", "queueOne", "allow"]
"""For a trigger whose previous run is still live."""

skip_folders: list[Callable[[Execution], bool]] = []
"""Each may count a skipped start on an earlier run, and give it that run's id."""


def give_way(execution: Execution, overlap: Overlap | None) -> None:
    """Skips or queues a run that is about to be stored. None skips, unless there is a limit to decide."""
    workflow = execution.workflow
    if execution.mode == Execution.Mode.TEST or (overlap == "allow" and not _skips_over_limit(workflow)):
        return
    hold_row(workflow)
    limit = workflow.max_concurrent_executions
    live = Execution.objects.live().whole().filter(workflow=workflow).values_list("pk", flat=True)
    overlap = overlap or ("allow" if limit else "skip")
    own = live.filter(trigger_node=execution.trigger_node).order_by("created_at")
    previous = [] if overlap == "allow" else list(own[:2])
    if previous and overlap == "skip":
        _skip(execution, f"Run {previous[0]} of the same trigger was still going.")
    elif len(previous) > 1:
        _skip(execution, f"Run {previous[0]} of the same trigger was still going, and another one waited.")
    elif previous:
        execution.takes_turns, execution.wake_at, execution.queued_at = True, None, execution.created_at
    elif limit and _skips_over_limit(workflow) and len(in_the_way := list(live[:limit])) >= limit:
        _skip(execution, f"Run {in_the_way[0]} was still going, and the limit is {limit} at a time.")


def is_folded(execution: Execution) -> bool:
    """Whether a trigger's skipped start is on record without a run of its own."""
    is_skipped = execution.status == Status.SKIPPED and bool(execution.trigger_node)
    return is_skipped and any(fold(execution) for fold in skip_folders)


def _skips_over_limit(workflow: Workflow) -> bool:
    return workflow.on_limit == Workflow.OnLimit.SKIP


def _skip(execution: Execution, why: str) -> None:
    execution.status, execution.wake_at, execution.completed_at = Status.SKIPPED, None, timezone.now()
    execution.error_message = why
