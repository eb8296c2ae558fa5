"""Making, revoking and using trigger keys. Each verb checks permissions and writes the audit entry."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Prefetch, Q, QuerySet
from django.utils import timezone

from executions.models import Execution
from executions.verbs import start
from nodepilot.core import audit
from nodepilot.core.bearer_secrets import checked_name, digest_of, new_secret
from nodepilot.core.errors import Conflict, NotFound, Refusal, Unauthorized
from nodepilot.core.fields import storable
from nodepilot.core.models import User
from triggers.models import IdempotentCall, TriggerKey
from triggers.types.manual.node import ManualTrigger
from workflows.definition.problems import shorten
from workflows.definition.values import Json, to_text
from workflows.models import Workflow
from workflows.rights import Level, Rights

PREFIX = "npk_"
MOST_PARAMETERS = 200
MOST_NAME_CHARACTERS = 200
MOST_VALUE_CHARACTERS = 8192
MOST_IDEMPOTENCY_KEY_CHARACTERS = 200
REPLAYED_FOR = timedelta(hours=24)


def visible_keys(rights: Rights) -> QuerySet[TriggerKey]:
    """Whoever manages a workflow sees every key that can start it."""
    listed = Workflow.objects.only("name", "folder").order_by("name")
    keys = TriggerKey.objects.select_related("maker").prefetch_related(Prefetch("workflows", listed))
    if rights.has("manage_workflow"):
        return keys
    for_managed = TriggerKey.objects.filter(workflows__in=rights.workflows(Level.MANAGE))
    return keys.filter(Q(maker=rights.user) | Q(pk__in=for_managed))


def visible_key(rights: Rights, pk: UUID) -> TriggerKey:
    key = visible_keys(rights).filter(pk=pk).first()
    if key is None:
        raise NotFound("There is no such trigger key.")
    return key


def managed_part(rights: Rights, key: TriggerKey) -> list[Workflow]:
    return [workflow for workflow in key.workflows.all() if rights.level(workflow) is Level.MANAGE]


def may_revoke_whole(rights: Rights, key: TriggerKey) -> bool:
    return key.maker == rights.user or len(managed_part(rights, key)) == len(key.workflows.all())


@transaction.atomic
def create_key(maker: User, name: str, workflows: Sequence[Workflow]) -> tuple[TriggerKey, str]:
    """The key and its secret. Its list never grows, so it stays what its maker agreed to."""
    name, rights = checked_name(name), Rights(maker)
    if not workflows:
        raise Refusal("Choose at least one workflow.")
    for workflow in workflows:
        rights.require(Level.MANAGE, workflow, f"make keys for '{workflow.name}'")
    if TriggerKey.objects.filter(maker=maker, name=name, revoked_at=None).exists():
        raise Conflict(f"You already have a key named '{name}'.")
    secret = new_secret(PREFIX)
    key = TriggerKey.objects.create(name=name, digest=digest_of(secret), maker=maker)
    key.workflows.set(workflows)
    audit.record(maker, "trigger-key.create", key, _names(workflows))
    return key, secret


@transaction.atomic
def revoke_key(actor: User, key: TriggerKey) -> None:
    """Someone who manages only some of its workflows takes those off the list, and the rest stay."""
    rights = Rights(actor)
    # Waits for a call in progress, so that no run starts after this has returned.
    _hold_key(key)
    key = visible_key(rights, key.pk)
    if key.revoked_at:
        return
    if may_revoke_whole(rights, key):
        key.revoked_at = timezone.now()
        key.save(update_fields=["revoked_at"])
        audit.record(actor, "trigger-key.revoke", key)
    else:
        withdrawn = managed_part(rights, key)
        key.workflows.remove(*withdrawn)
        audit.record(actor, "trigger-key.withdraw", key, _names(withdrawn))


def find_key(secret: str) -> TriggerKey | None:
    return _live_keys().select_related("maker").filter(digest=digest_of(secret)).first()


def _hold_key(key: TriggerKey) -> bool:
    """Keeps other users of the key out until the transaction ends. False if it no longer works."""
    return bool(_live_keys().select_for_update(no_key=True, of=["self"]).filter(pk=key.pk))


def _live_keys() -> QuerySet[TriggerKey]:
    return TriggerKey.objects.filter(revoked_at=None, maker__is_active=True)


def _names(workflows: Sequence[Workflow]) -> str:
    return "for " + ", ".join(f"'{workflow.name}' ({workflow.pk})" for workflow in workflows)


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
    if idempotency_key:
        IdempotentCall.objects.filter(at__lte=timezone.now() - REPLAYED_FOR).delete()
    # The run and its receipt commit together, so a crash cannot leave a key "in progress" without a run.
    with transaction.atomic():
        # A second call with the same Idempotency-Key waits here, and then finds the first one's receipt.
        if not _hold_key(key):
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
        run = start(key.maker, workflow, parameters, triggered_by="api")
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
        workflow = Workflow.objects.filter(trigger_keys=key).find(storable(name_or_id))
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
