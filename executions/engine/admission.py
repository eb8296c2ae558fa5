"""Concurrency limits. A slot is simply an admitted live run, so no ending can leak one."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from django.db.models import Count, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from executions import lifecycle
from executions.models import Execution
from executions.states import UNDER_WAY, Ending, Status
from workflows.models import Workflow


def queue(run_ids: Sequence[UUID]) -> None:
    Execution.objects.filter(pk__in=run_ids).update(wake_at=None, queued_at=timezone.now())


def queued_in(cluster: str) -> QuerySet[Execution]:
    return Execution.objects.filter(queued_at__isnull=False, cluster=cluster)


def workflows_with_a_free_slot(cluster: str) -> QuerySet[Workflow]:
    """Those that have queued runs. Only a hint, since it locks nothing."""
    admitted = Execution.objects.filter(workflow=OuterRef("pk"), status__in=UNDER_WAY).values("workflow")
    return (
        Workflow.objects.filter(pk__in=queued_in(cluster).values("workflow"))
        .alias(admitted=Coalesce(Subquery(admitted.annotate(count=Count("pk")).values("count")), 0))
        .filter(Q(max_concurrent_executions=None) | Q(admitted__lt=F("max_concurrent_executions")))
    )


def admit_queued(cluster: str, most: int) -> list[UUID]:
    """The oldest queued runs that fit. The caller must mark them Running in this transaction."""
    candidates = list(workflows_with_a_free_slot(cluster).values_list("pk", flat=True))
    locked = Workflow.objects.filter(pk__in=candidates).order_by("pk").select_for_update(no_key=True)
    admitted: list[UUID] = []
    for workflow_id, limit in locked.values_list("pk", "max_concurrent_executions") if candidates else ():
        free = most - len(admitted)
        if limit is not None:
            running = Execution.objects.filter(workflow_id=workflow_id, status__in=UNDER_WAY).count()
            free = min(free, limit - running)
        oldest = queued_in(cluster).filter(workflow_id=workflow_id).order_by("queued_at", "created_at")
        admitted += oldest.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True)[
            : max(free, 0)
        ]
    return admitted


def fail_if_deadlocked(child_id: UUID, also_admitted: Sequence[UUID]) -> None:
    """Fail a queued child if every run that could free a slot for it is itself waiting for one."""
    live = Execution.objects.live().only("workflow_id", "parent_id", "is_detached", "status")
    runs = {run.pk: run for run in live}
    for run_id in also_admitted:
        runs[run_id].status = Status.RUNNING
    limited = Workflow.objects.filter(max_concurrent_executions__isnull=False)
    limits = dict(limited.values_list("pk", "max_concurrent_executions"))
    holders: dict[UUID, set[UUID]] = defaultdict(set)
    for run in runs.values():
        if run.status != Status.PENDING:
            holders[run.workflow_id].add(run.pk)
    stuck = {workflow for workflow, limit in limits.items() if limit and len(holders[workflow]) >= limit}
    while runs[child_id].workflow_id in stuck:
        waiting = [run for run in runs.values() if run.status == Status.PENDING and run.workflow_id in stuck]
        blocked = {caller.pk for run in waiting for caller in _callers(run, runs)}
        still_stuck = {w for w in stuck if len(holders[w] & blocked) >= (limits[w] or 0)}
        if still_stuck == stuck:
            _fail(runs[child_id], runs, stuck)
            return
        stuck = still_stuck


def _callers(run: Execution, runs: dict[UUID, Execution]) -> list[Execution]:
    """The runs that cannot end before this one does, nearest first."""
    callers = []
    while not run.is_detached and run.parent_id in runs:
        run = runs[run.parent_id]
        callers.append(run)
    return callers


def _fail(child: Execution, runs: dict[UUID, Execution], stuck: set[UUID]) -> None:
    path = [run.workflow_id for run in (*reversed(_callers(child, runs)), child)]
    names = dict(Workflow.objects.filter(pk__in=[*path, *stuck]).values_list("pk", "name"))
    full = ", ".join(sorted(f"'{names[workflow]}'" for workflow in stuck))
    message = (
        f"The call {' -> '.join(names[workflow] for workflow in path)} would wait for ever: every "
        f"concurrency slot of {full} is held by a run that is itself waiting for one of those slots."
    )
    lifecycle.close(child, Ending.failed(message))
