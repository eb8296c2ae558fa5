"""When stored runs are masked again. What does not fit into a moment goes on with the heartbeats."""

import math
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, Q, QuerySet

from executions.masking.family import Family, family_called
from executions.masking.stored import (
    mask_all_but_large_results,
    mask_large_results,
    mask_runs,
    mask_what_outlives_runs,
)
from executions.models import Execution, ExecutionQuerySet
from executions.models.masking import Sweep
from nodepilot.core.crypto import Undecryptable, seal, unseal
from nodepilot.core.quick_sql import compiled
from nodepilot.core.redaction import Redactor
from workflows.definition.secret_names import SHORTEST_MASKED_EVERYWHERE
from workflows.models import WorkflowVersion

SECONDS_AT_ONCE = 1.0
_RUNS_AT_ONCE = 100
_SWEEPS_AT_ONCE = 1000
_ALWAYS_SWEPT = 16


@dataclass
class FamilyChanges:
    """What one commit means for a family."""

    secrets: set[str] = field(default_factory=set)
    learners: list[UUID] = field(default_factory=list)
    head_ended: bool = False
    detached_ended: bool = False


def after_changes(family: Family, news: FamilyChanges) -> None:
    """Call in the transaction that stores the runs' changes, after them."""
    assert family.key
    number = family.store(news.learners[0], news.secrets) if news.secrets else 0
    family.read()
    if family.redactor.is_empty:
        return
    # With a secret per item, going through a whole loop for each would cost the square.
    is_due = bool(number) and (number <= _ALWAYS_SWEPT or number.bit_count() == 1)
    sweep, deadline = Sweep(family=family.key), time.monotonic() + SECONDS_AT_ONCE
    if is_due or news.head_ended or (news.detached_ended and not _members(family.key).live().exists()):
        is_done = _sweep(sweep, _members(family.key), family.redactor, deadline, in_a_commit=True)
    else:
        is_done = not news.learners or mask_runs(news.learners, family.redactor, deadline)
    if not is_done:
        Sweep.objects.filter(family=family.key).delete()
        sweep.save()


def global_became_secret(name: str, values: Collection[str]) -> None:
    # Their drivers do not know yet, and go on storing the value until they let go of them.
    driven = Execution.objects.filter(owner__isnull=False).values_list("pk", "epoch", "family")
    under_way = [[str(pk), epoch, str(family or pk)] for pk, epoch, family in driven]
    Sweep.objects.create(sealed_global=seal({"name": name, "values": list(values), "under_way": under_way}))
    transaction.on_commit(carry_on, robust=True)


def carry_on() -> None:
    """Doing the same in two processes at once does no harm."""
    deadline = time.monotonic() + SECONDS_AT_ONCE
    # An upgrade can leave thousands for families, and a global's must not wait for them.
    due = Sweep.objects.order_by(F("family").asc(nulls_first=True))[:_SWEEPS_AT_ONCE]
    for sweep in due if _any_sweep() else ():
        is_done = False
        if sweep.family:
            family = family_called(sweep.family)
            family.read()
            is_done = _sweep(sweep, _members(sweep.family), family.redactor, deadline)
        else:
            with suppress(Undecryptable):
                is_done = _sweep_for_global(sweep, deadline)
        row = Sweep.objects.filter(pk=sweep.pk)
        if is_done:
            row.delete()
        else:
            row.update(
                reached_at=sweep.reached_at, reached_id=sweep.reached_id, sealed_global=sweep.sealed_global
            )
        if time.monotonic() > deadline:
            return


def _sweep_for_global(sweep: Sweep, deadline: float) -> bool:
    job = unseal(sweep.sealed_global)
    redactor, runs = Redactor(job["values"]), Execution.objects.all()
    is_short = all(len(value) < SHORTEST_MASKED_EVERYWHERE for value in job["values"])
    if is_short:
        # Masking every "1" ever stored could not be undone.
        runs = runs.filter(version__in=WorkflowVersion.objects.filter(definition_json__icontains=job["name"]))
    if not _sweep(sweep, runs, redactor, deadline):
        return False
    left = []
    for pk, epoch, family in job["under_way"]:
        if Execution.objects.filter(pk=pk, epoch=epoch, owner__isnull=False).exists():
            left.append([pk, epoch, family])
            mask_runs(list(runs.filter(pk=pk).values_list("pk", flat=True)), redactor)
        else:
            _sweep(Sweep(), runs & _members(UUID(family)), redactor, math.inf)
    if not is_short and not (left and job.get("has_masked_others")):
        mask_what_outlives_runs(redactor)
    sweep.sealed_global = seal(job | {"under_way": left, "has_masked_others": True})
    return not left


def _sweep(
    sweep: Sweep, runs: QuerySet[Execution], redactor: Redactor, deadline: float, *, in_a_commit: bool = False
) -> bool:
    """True when it has reached the oldest run.

    A commit holds up other runs, so it may stop within a run. A heartbeat must not: it would never get past.
    """
    while True:
        rest = runs.order_by("-created_at", "-pk")
        if sweep.reached_at:
            rest = rest.filter(created_at__lte=sweep.reached_at)
            rest = rest.exclude(created_at=sweep.reached_at, pk__gte=sweep.reached_id)
        some = list(rest.values_list("created_at", "pk")[:_RUNS_AT_ONCE])
        large = mask_all_but_large_results([pk for _, pk in some], redactor) if some else {}
        for created_at, pk in some:
            if not mask_large_results(large.get(pk, ()), redactor, deadline if in_a_commit else math.inf):
                return False
            sweep.reached_at, sweep.reached_id = created_at, pk
            if pk in large and time.monotonic() > deadline:
                return False
        if len(some) < _RUNS_AT_ONCE or time.monotonic() > deadline:
            return len(some) < _RUNS_AT_ONCE


def _members(key: UUID) -> ExecutionQuerySet:
    return Execution.objects.filter(Q(pk=key) | Q(family=key))


@compiled
def _any_sweep() -> QuerySet[Sweep, Any]:
    return Sweep.objects.values_list("pk")[:1]
