"""Figures about each workflow's latest runs, in two queries that never touch an older run."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Case, F, OuterRef, Subquery, When

from executions.models import Execution
from executions.states import Status
from workflows.models import Workflow

RECENT_RUNS = 20


@dataclass(frozen=True)
class RecentRuns:
    last: Execution | None = None
    total: int = 0
    succeeded: int = 0
    mean_duration: timedelta | None = None


class _Aggregated(Subquery):
    """An aggregate of the column `figure` over a sliced subquery, which the ORM cannot express."""

    template = "(SELECT %(function)s(figure) FROM (%(subquery)s) recent)"


def recent_runs(workflow_ids: Sequence[uuid.UUID]) -> dict[uuid.UUID, RecentRuns]:
    # A window function would read every run. Each of these subqueries reads the start of one index range.
    # Given `=`, PostgreSQL may walk all runs by time instead, to the very end for a quiet workflow.
    # A range of one id, sorted by workflow first, leaves it only the indexes by workflow.
    runs = (
        Execution.objects.whole()
        .filter(workflow__gte=OuterRef("pk"), workflow__lte=OuterRef("pk"))
        .order_by("workflow_id", "-created_at")
    )
    one_if_succeeded = Case(When(status=Status.SUCCEEDED, then=1), default=0)
    successes = runs.values(figure=one_if_succeeded)[:RECENT_RUNS]
    durations = runs.values(figure=F("completed_at") - F("admitted_at"))[:RECENT_RUNS]
    rows = Workflow.objects.filter(pk__in=workflow_ids).values_list(
        "pk",
        Subquery(runs.values("pk")[:1]),
        _Aggregated(successes, function="COUNT"),
        _Aggregated(successes, function="SUM"),
        _Aggregated(durations, function="AVG"),
    )
    last_runs = Execution.objects.only("status", "created_at", "admitted_at", "completed_at").in_bulk(
        [row[1] for row in rows if row[1]]
    )
    return {
        pk: RecentRuns(last_runs.get(last_id), total or 0, succeeded or 0, mean_duration)
        for pk, last_id, total, succeeded, mean_duration in rows
    }
