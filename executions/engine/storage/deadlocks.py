"""Finds calls that would wait for a concurrency slot for ever, and fails them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from uuid import UUID

from django.db import transaction

from executions.engine.storage import lifecycle
from executions.models import Execution
from executions.models.runs import WHOLE_RUN
from executions.states import LIVE, UNDER_WAY, Ending, Status
from workflows.models import Workflow

_MOST_AT_ONCE = 100


class _Run(NamedTuple):
    id: UUID
    workflow: UUID
    caller: UUID | None
    """The run that cannot end before this one does."""
    is_admitted: bool
    takes_slot: bool


def break_deadlocks() -> None:
    """Reads without locks: a deadlock, once there, stays until a run is ended."""
    queued_calls = Execution.objects.filter(queued_at__isnull=False, parent__isnull=False, is_detached=False)
    limited_callers = Execution.objects.filter(
        status__in=UNDER_WAY, workflow__max_concurrent_executions__isnull=False, children__status__in=LIVE
    )
    if not (queued_calls.exists() and limited_callers.exists()):
        return
    rows = Execution.objects.live().annotate(is_whole=WHOLE_RUN).order_by("created_at")
    runs = {
        pk: _Run(pk, workflow, None if is_detached else parent, status != Status.PENDING, is_whole)
        for pk, workflow, parent, is_detached, status, is_whole in rows.values_list(
            "pk", "workflow_id", "parent_id", "is_detached", "status", "is_whole"
        )
    }
    limited = Workflow.objects.filter(max_concurrent_executions__isnull=False)
    limits = {pk: limit for pk, limit in limited.values_list("pk", "max_concurrent_executions") if limit}
    for _ in range(_MOST_AT_ONCE):
        if not (found := _find_cycle(runs, limits)):
            return
        _fail(*found, runs)
        del runs[found[0].id]


def _find_cycle(runs: Mapping[UUID, _Run], limits: Mapping[UUID, int]) -> tuple[_Run, list[UUID]] | None:
    """A waiting call that is part of a cycle, and the workflows on that cycle."""
    waiting = [run for run in runs.values() if not run.is_admitted and run.caller and run.takes_slot]
    stuck = set(limits)
    while True:
        # By workflow: each run that holds one of its slots and waits for a stuck one, with that call.
        blocked: dict[UUID, dict[UUID, _Run]] = defaultdict(dict)
        for call in waiting:
            for caller in _callers(call, runs) if call.workflow in stuck else ():
                if caller.takes_slot:
                    blocked[caller.workflow][caller.id] = call
        still_stuck = {workflow for workflow in stuck if len(blocked[workflow]) >= limits[workflow]}
        if still_stuck == stuck:
            break
        stuck = still_stuck
    if not stuck:
        return None
    path = [min(stuck)]
    while (call := [*blocked[path[-1]].values()][-1]).workflow not in path:
        path.append(call.workflow)
    return call, path[path.index(call.workflow) :]


def _callers(run: _Run, runs: Mapping[UUID, _Run]) -> Iterator[_Run]:
    """Nearest first."""
    while run.caller and run.caller in runs:
        run = runs[run.caller]
        yield run


@transaction.atomic
def _fail(call: _Run, cycle: list[UUID], runs: Mapping[UUID, _Run]) -> None:
    path = [run.workflow for run in reversed([call, *_callers(call, runs)]) if run.takes_slot]
    names = dict(Workflow.objects.filter(pk__in=[*path, *cycle]).values_list("pk", "name"))
    full = ", ".join(f"'{names.get(workflow)}'" for workflow in cycle)
    message = (
        f"The call {' -> '.join(names.get(workflow, '?') for workflow in path)} would wait for ever: every "
        f"concurrency slot of {full} is held by a run that is itself waiting for one of those slots."
    )
    for execution in Execution.objects.filter(pk=call.id, status=Status.PENDING).select_for_update(
        no_key=True
    ):
        lifecycle.close(execution, Ending.failed(message))
