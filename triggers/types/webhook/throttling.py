"""An address with too many refused calls gets 429 in place of 404, whatever it called.

Each webhook notes only that many of its refusals.
"""

from collections.abc import Sequence

from django.conf import settings

from triggers import rate_limit
from triggers.models.sources import TriggerSource
from triggers.notes import note_refusal
from triggers.types.webhook.endpoints import Endpoint
from workflows.models import Workflow

_ALL = "webhook calls"


def refuse_guessing(address: str, workflow: Workflow) -> None:
    """Goes before the check of a secret that is short enough to be guessed. Any answer would be a hint."""
    rate_limit.refuse_if_full(address, [str(workflow.pk)], settings.NODEPILOT_WEBHOOK_CALLS_PER_MINUTE)


def count_refusal(address: str, webhooks: Sequence[tuple[Workflow, Endpoint]], reason: str) -> None:
    """Notes the reason for each webhook that may have been meant. Raises Throttled if it is one too many."""
    limit = settings.NODEPILOT_WEBHOOK_CALLS_PER_MINUTE
    window = rate_limit.count(address, [_ALL, *(str(workflow.pk) for workflow, _ in webhooks)], limit)
    for workflow, endpoint in webhooks:
        count = window.refusals[str(workflow.pk)]
        if count <= limit:
            note_refusal(workflow, endpoint.node.id, f"From {address}: {reason}")
        if count <= limit <= window.refusals[_ALL]:
            source = TriggerSource.objects.filter(workflow=workflow, node_id=endpoint.node.id)
            source.update(last_throttled_at=window.last_at)
    if window.refusals[_ALL] > limit:
        raise rate_limit.throttled(window)
