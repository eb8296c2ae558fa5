"""Concurrency limits. A slot is simply an admitted live run, so no ending can leak one."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from executions.models import Execution
from executions.states import UNDER_WAY
from workflows.models import Workflow


def queue(run_ids: Sequence[UUID]) -> None:
    Execution.objects.filter(pk__in=run_ids).update(wake_at=None, queued_at=timezone.now())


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


def workflows_with_a_free_slot(cluster: str) -> QuerySet[Workflow]:
    """Those that have queued runs. Only a hint, since it locks nothing."""
    admitted = (
        Execution.objects.whole().filter(workflow=OuterRef("pk"), status__in=UNDER_WAY).values("workflow")
    )
    return (
        Workflow.objects.filter(pk__in=queued_in(cluster).values("workflow"))
        .alias(admitted=Coalesce(Subquery(admitted.annotate(count=Count("pk")).values("count")), 0))
        .filter(Q(max_concurrent_executions=None) | Q(admitted__lt=F("max_concurrent_executions")))
    )


def admit_queued(cluster: str, most: int) -> list[UUID]:
    """The oldest queued runs that fit. The caller must mark them Running in this transaction."""
    candidates = list(workflows_with_a_free_slot(cluster).values_list("pk", flat=True))
    # Waiting for one workflow's row would hold up all the driver's runs. Its next poll tries again.
    locked = Workflow.objects.filter(pk__in=candidates).select_for_update(no_key=True, skip_locked=True)
    admitted: list[UUID] = []
    for workflow_id, limit in (
        locked.order_by("pk").values_list("pk", "max_concurrent_executions") if candidates else ()
    ):
        free = most - len(admitted)
        if limit is not None:
            running = Execution.objects.whole().filter(workflow_id=workflow_id, status__in=UNDER_WAY).count()
            free = min(free, limit - running)
        oldest = queued_in(cluster).filter(workflow_id=workflow_id).order_by("queued_at", "created_at")
        admitted += oldest.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True)[
            : max(free, 0)
        ]
    return admitted
