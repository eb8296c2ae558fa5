"""Starting a run for another system that holds a trigger key."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from executions import verbs
from executions.models import Execution
from nodepilot.core import audit
from nodepilot.core.bearer_secrets import digest_of
from nodepilot.core.errors import Conflict, NotFound, Refusal, Unauthorized
from nodepilot.core.fields import storable
from triggers.external.keys import hold_key
from triggers.models import IdempotentCall, TriggerKey
from triggers.types.manual.node import ManualTrigger
from workflows.definition.problems import shorten
from workflows.definition.values import Json, to_text
from workflows.models import Workflow
from workflows.rights import Level, Rights

MOST_PARAMETERS = 200
MOST_NAME_CHARACTERS = 200
MOST_VALUE_CHARACTERS = 8192
MOST_IDEMPOTENCY_KEY_CHARACTERS = 200
REPLAYED_FOR = timedelta(hours=24)


class UnknownKey(Unauthorized):
    def __init__(self) -> None:
        super().__init__("Send a trigger key as X-Api-Key. This one is missing, unknown or revoked.")


@dataclass(frozen=True)
class Started:
    run: Execution
    is_replay: bool


def start_with_key(
    key: TriggerKey, name_or_id: str, parameters: Mapping[str, Json], idempotency_key: str = ""
) -> Started:
    _check_limits(parameters, idempotency_key)
    IdempotentCall.objects.filter(at__lte=timezone.now() - REPLAYED_FOR).delete()
    # The run and its receipt commit together, so a crash cannot leave a key "in progress" without a run.
    with transaction.atomic():
        # A second call with the same Idempotency-Key waits here, and then finds the first one's receipt.
        if not hold_key(key):
            raise UnknownKey
        TriggerKey.objects.filter(pk=key.pk).update(last_used_at=timezone.now())
        digest = digest_of(idempotency_key)
        calls = IdempotentCall.objects.filter(key=key, digest=digest).select_related("execution")
        if idempotency_key and (first := calls.first()):
            if not _runnable(key).filter(pk=first.execution.workflow_id).exists():
                raise _not_found(name_or_id)
            with suppress(NotFound):
                if _startable(key, name_or_id).pk != first.execution.workflow_id:
                    raise Conflict("This Idempotency-Key has started another workflow. Send a new one.")
            return Started(first.execution, is_replay=True)
        workflow = _startable(key, name_or_id)
        run = verbs.start(key.maker, workflow, parameters, triggered_by="api")
        audit.record(key.maker, "trigger-key.use", key, f"run {run.pk} of '{workflow.name}'")
        if idempotency_key:
            IdempotentCall.objects.create(key=key, digest=digest, execution=run)
    return Started(run, is_replay=False)


def _check_limits(parameters: Mapping[str, Json], idempotency_key: str) -> None:
    if len(idempotency_key) > MOST_IDEMPOTENCY_KEY_CHARACTERS:
        raise Refusal(f"Idempotency-Key is over the limit of {MOST_IDEMPOTENCY_KEY_CHARACTERS} characters.")
    if len(parameters) > MOST_PARAMETERS:
        raise Refusal(f"There are more parameters than the limit of {MOST_PARAMETERS}.")
    for name, value in parameters.items():
        if len(name) > MOST_NAME_CHARACTERS:
            raise Refusal(f"A parameter's name is over the limit of {MOST_NAME_CHARACTERS} characters.")
        if len(to_text(value)) > MOST_VALUE_CHARACTERS:
            raise Refusal(
                f"The parameter '{shorten(name)}' is over the limit of {MOST_VALUE_CHARACTERS} characters."
            )


def _runnable(key: TriggerKey) -> QuerySet[Workflow]:
    return Rights(key.maker).workflows(Level.RUN).filter(trigger_keys=key)


def _startable(key: TriggerKey, name_or_id: str) -> Workflow:
    # Among all that are listed, or disabling one would hand its calls to another with a similar name.
    try:
        workflow = Workflow.objects.filter(trigger_keys=key).find(storable(name_or_id), as_published=True)
    except NotFound:
        raise _not_found(name_or_id) from None
    if not workflow.is_enabled or not _runnable(key).filter(pk=workflow.pk).exists():
        raise _not_found(name_or_id)
    version = workflow.published_version
    nodes = version.graph.nodes if version else ()
    if not any(node.type == ManualTrigger.name and not node.disabled for node in nodes):
        raise _not_found(name_or_id)
    return workflow


def _not_found(name_or_id: str) -> NotFound:
    """One answer for every cause, so that a key learns nothing about other workflows."""
    return NotFound(
        f"This key cannot start '{shorten(name_or_id)}'. The workflow must be on the key's list, be enabled "
        "and have a manual trigger, and the key's maker must be allowed to run it."
    )
