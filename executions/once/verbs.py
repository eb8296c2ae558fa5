"""What a person decides about a once-key."""

from typing import Literal

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from executions.activities.contract import Done
from executions.models import OnceKey
from executions.once.keys import sealed_result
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


@transaction.atomic
def decide(actor: User | None, key: OnceKey, decision: Decision, result: str = "") -> None:
    """`result` is the output that later steps with an adopted key get. If it is JSON, it is their `json`."""
    Rights(actor).require(Level.EDIT, key.workflow, "decide about this workflow's once-keys")
    row = OnceKey.objects.filter(pk=key.pk)
    current = row.select_for_update().defer("sealed_result").first()
    if current is None:
        raise Conflict("The key has been freed meanwhile.")
    if current.holder_id:
        raise Conflict(f"Run {current.holder_id} holds the key. Wait for its step to end, or cancel it.")
    if current.state != key.state:
        raise Conflict(f"The key has changed meanwhile, to '{current.get_state_display()}'.")
    if decision != "runAgain" and current.state != OnceKey.State.UNKNOWN:
        raise Conflict("Only a key whose outcome is unknown can be adopted or skipped.")
    if is_too_deep(parse_or_missing(result)):
        raise field_refusal("result", f"is nested beyond the limit of {MOST_DEPTH} levels.")
    # Once adopted, a typo could be mended only by freeing the key.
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
    audit.record(actor, "once_key.decide", key.workflow, f"{decision}: step {key.node_id}, key {key.key}")
