"""Concurrency limits. A slot is simply an admitted live run, so no ending can leak one."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from executions.engine.storage import doorbell
from executions.engine.storage.lanes import workflows_with_queued_runs
from executions.models import Execution
from executions.models.runs import WHOLE_RUN
from executions.states import UNDER_WAY
from nodepilot.core.quick_sql import compiled
from workflows.models import Workflow


def queue(run_ids: Sequence[UUID]) -> None:
    Execution.objects.filter(pk__in=run_ids).update(wake_at=None, queued_at=timezone.now())
    # Their slots may be another driver's, which looks for queued runs only once it knows of some.
    doorbell.ring()


def queued_in(cluster: str) -> QuerySet[Execution]:
    """Without those that wait for another run of their trigger."""
    in_the_way = (
        Execution.objects.live()
        .whole()
        .filter(workflow=OuterRef("workflow"), trigger_node=OuterRef("trigger_node"))
        .filter(Q(status__in=UNDER_WAY) | Q(created_at__lt=OuterRef("created_at")))
    )
    queued = Execution.objects.filter(queued_at__isnull=False, cluster=cluster)
    return queued.filter(Q(takes_turns=False) | ~Exists(in_the_way))


def workflows_with_a_free_slot(cluster: str) -> list[UUID]:
    """Those that have queued runs. Only a hint, since it locks nothing."""
    return [pk for (pk,) in _with_a_free_slot(cluster, workflows_with_queued_runs())]


@compiled
def _with_a_free_slot(cluster: str, workflow_ids: list[UUID]) -> QuerySet[Workflow, Any]:
    under_way = Execution.objects.filter(workflow=OuterRef("pk"), status__in=UNDER_WAY).values("workflow")
    # Not in the WHERE, or a planner without fresh statistics reads an index of all whole runs.
    admitted = under_way.annotate(count=Count("pk", filter=WHOLE_RUN)).values("count")
    first = queued_in(cluster).filter(workflow=OuterRef("pk")).order_by("queued_at").values("queued_at")[:1]
    return (
        Workflow.objects.filter(pk__in=workflow_ids)
        .alias(admitted=Coalesce(Subquery(admitted), 0))
        .filter(Q(max_concurrent_executions=None) | Q(admitted__lt=F("max_concurrent_executions")))
        .alias(first=Subquery(first))
        .filter(first__isnull=False)
        .values_list("pk")
    )


def admit_queued(cluster: str, most: int) -> list[tuple[UUID, str]]:
    """Of each workflow, up to `most` of the oldest queued runs that fit, with their lanes.

    They are let in once the caller marks them Running, which it must do in this transaction or not at all.
    """
    candidates = workflows_with_a_free_slot(cluster)
    # Waiting for one workflow's row would hold up all the driver's runs. Its next poll tries again.
    locked = Workflow.objects.filter(pk__in=candidates).select_for_update(no_key=True, skip_locked=True)
    admitted: list[tuple[UUID, str]] = []
    for workflow_id, limit in (
        locked.order_by("pk").values_list("pk", "max_concurrent_executions") if candidates else ()
    ):
        free = most
        if limit is not None:
            running = Execution.objects.whole().filter(workflow_id=workflow_id, status__in=UNDER_WAY).count()
            free = min(free, limit - running)
        oldest = queued_in(cluster).filter(workflow_id=workflow_id).order_by("queued_at", "created_at")
        found = oldest.select_for_update(no_key=True, skip_locked=True).values_list("pk", "lane")
        admitted += found[: max(free, 0)]
    return admitted
