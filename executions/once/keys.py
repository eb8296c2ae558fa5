"""The stored keys of `config.once`. Each function is safe to repeat, since its answer may be lost."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from executions.activities.contract import Done
from executions.connectors.stopping import Stopped
from executions.masking.sealing import seal_with
from executions.models import Execution, OnceKey, Step
from nodepilot.core.redaction import Redactor
from workflows.definition.values import MISSING, Json

State = OnceKey.State
_OPEN = (State.CLAIMED, State.UNKNOWN)


@dataclass(frozen=True)
class Claim:
    execution: Execution
    position: int
    node_id: str
    digest: str
    shown_key: str
    former_digests: Collection[str] = ()
    """Those under which the same key may have been stored while values were text."""

    def holds(self, key: OnceKey) -> bool:
        return (key.holder_id, key.holder_position) == (self.execution.pk, self.position)


def sealed_result(result: Done, redactor: Redactor) -> str:
    kept: Json = {"output": result.output, "params": dict(result.params), "partial": result.partial}
    if result.data is not MISSING:
        kept["data"] = result.data
    if result.items is not MISSING:
        kept["items"] = result.items
    if result.withheld:
        kept["withheld"] = dict(result.withheld)
    secrets: set[str] = set()
    redactor.mask_json(kept, secrets)
    return seal_with(kept, secrets)


@transaction.atomic
def take(claim: Claim) -> OnceKey:
    """The key as it is now: held by the claimant, unless it is settled or someone else holds it."""
    run = claim.execution
    _require_ownership(run)
    is_same = Q(digest=claim.digest) | Q(digest__in=claim.former_digests, predates_types=True)
    keys = OnceKey.objects.filter(is_same, workflow_id=run.workflow_id).select_for_update()
    # Its holder may free it between the two statements.
    while (key := keys.first()) is None:
        fresh = OnceKey(
            workflow_id=run.workflow_id, digest=claim.digest, node_id=claim.node_id, key=claim.shown_key
        )
        fresh.predates_types = run.predates_types
        OnceKey.objects.bulk_create([fresh], ignore_conflicts=True)
    if key.holder_id is None and key.state in _OPEN:
        key.holder_id, key.holder_position = run.pk, claim.position
        key.save(update_fields=["holder", "holder_position"])
    return key


@transaction.atomic
def clear_doubt(claim: Claim) -> None:
    _require_ownership(claim.execution)
    _held(claim.execution.pk, claim.position).update(state=State.CLAIMED, note="")


def free(run_id: UUID, position: int) -> None:
    """The step had no effect. Call this or `settle` in the transaction that stores how the step ended."""
    held = _held(run_id, position)
    held.filter(state=State.CLAIMED).delete()
    held.update(holder=None, holder_position=None)


def settle(run_id: UUID, position: int, state: State, *, sealed_result: str = "", note: str = "") -> None:
    _held(run_id, position).update(
        state=state,
        sealed_result=sealed_result,
        note=note,
        run_id=run_id,
        changed_at=timezone.now(),
        holder=None,
        holder_position=None,
    )


def release_all(run_ids: list[UUID], why: str) -> None:
    """For runs that end without a driver. Call before their steps are settled."""
    held: QuerySet[OnceKey, Any] = OnceKey.objects.filter(holder__in=run_ids).values_list(
        "holder", "holder_position"
    )
    for run_id, position in set(held):
        step = Step.objects.filter(execution=run_id, position=position)
        for in_doubt, waits in step.values_list("in_doubt", "sealed_wait"):
            if in_doubt or waits:
                settle(run_id, position, State.UNKNOWN, note=why)
            else:
                free(run_id, position)


def _held(run_id: UUID, position: int) -> QuerySet[OnceKey]:
    return OnceKey.objects.filter(holder_id=run_id, holder_position=position)


def _require_ownership(run: Execution) -> None:
    mine = Execution.objects.filter(pk=run.pk, owner_id=run.owner_id, epoch=run.epoch)
    if not mine.select_for_update(no_key=True).values_list("pk"):
        raise Stopped
