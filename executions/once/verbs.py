"""What a person decides about a once-key."""

from typing import Literal

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.utils import timezone

from executions.activities.contract import Done
from executions.models import Execution, OnceKey, Step
from executions.once.keys import sealed_result
from executions.states import Status
from nodepilot.core import audit
from nodepilot.core.errors import Conflict, field_refusal
from nodepilot.core.models import User
from workflows.definition.reading import MOST_DEPTH, is_too_deep
from workflows.definition.values import MISSING, parse_or_missing
from workflows.resources.globals.values import current_redactor
from workflows.rights import Level, Rights

Decision = Literal["adopt", "runAgain", "skip"]


def visible_keys(rights: Rights) -> QuerySet[OnceKey]:
    """A key is an expanded part of a config, which only editors may read."""
    return OnceKey.objects.filter(rights.workflow_filter(Level.EDIT, "workflow__")).defer("sealed_result")


def keys_in_the_way(rights: Rights, run: Execution) -> QuerySet[OnceKey]:
    """The unknown keys that the run or those below it left, or on which one of their steps failed."""
    # A child's family also holds its siblings, whose keys are not in its way.
    below = Q(parent=run) if run.parent_id else Q(family=run.family_key, parent__isnull=False)
    runs = Execution.objects.filter(Q(pk=run.pk) | below).values("pk")
    # A key records only the run that tried the effect. A later one that it stopped quotes it.
    stopped = Step.objects.filter(
        execution__in=runs,
        execution__workflow=OuterRef("workflow"),
        status=Status.FAILED,
        node_id=OuterRef("node_id"),
        error__contains=Concat(Value("the key '"), OuterRef("key"), Value("'"), output_field=TextField()),
    )
    unknown = visible_keys(rights).filter(state=OnceKey.State.UNKNOWN, workflow__in=runs.values("workflow"))
    return unknown.filter(Q(run_id__in=runs) | Exists(stopped)).order_by("-changed_at")


@transaction.atomic
def decide(
    actor: User | None, key: OnceKey, decision: Decision, result: str = "", *, has_no_result: bool = False
) -> None:
    """`result` is the output that later steps with an adopted key get. If it is JSON, it is their `json`.

    Adopting a key again corrects its result.
    """
    Rights(actor).require(Level.EDIT, key.workflow, "decide about this workflow's once-keys")
    row = OnceKey.objects.filter(pk=key.pk)
    current = row.select_for_update().defer("sealed_result").first()
    if current is None:
        raise Conflict("The key has been freed meanwhile.")
    if current.holder_id:
        raise Conflict(f"Run {current.holder_id} holds the key. Wait for its step to end, or cancel it.")
    if current.state != key.state:
        raise Conflict(f"The key has changed meanwhile, to '{current.get_state_display()}'.")
    is_correction = decision == "adopt" and current.was_adopted
    if decision != "runAgain" and current.state != OnceKey.State.UNKNOWN and not is_correction:
        raise Conflict("Only a key whose outcome is unknown can be adopted or skipped.")
    if is_too_deep(parse_or_missing(result)):
        raise field_refusal("result", f"is nested beyond the limit of {MOST_DEPTH} levels.")
    if decision == "adopt" and not result.strip() and not has_no_result:
        raise field_refusal("result", "Enter what the step gave, or tick that it gives no result.")
    if decision == "adopt" and result.lstrip().startswith("{") and parse_or_missing(result) is MISSING:
        raise field_refusal("result", "begins like a JSON object, but is not valid JSON.")
    by = f" by {actor.username}" if actor else ""
    if decision == "runAgain":
        row.delete()
    elif decision == "skip":
        row.update(state=OnceKey.State.SKIPPED, note=f"Decided{by}.", changed_at=timezone.now())
    else:
        sealed = sealed_result(Done(result), current_redactor())
        row.update(
            state=OnceKey.State.DONE, sealed_result=sealed, note=f"Adopted{by}.", changed_at=timezone.now()
        )
    done = "correct" if is_correction else decision
    audit.record(actor, "once_key.decide", key.workflow, f"{done}: step {key.node_id}, key {key.key}")
