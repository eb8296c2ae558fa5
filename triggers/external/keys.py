"""What can be done with trigger keys. Each verb checks permissions and writes the audit entry."""

from collections.abc import Sequence
from uuid import UUID

from django.db import transaction
from django.db.models import Prefetch, Q, QuerySet
from django.utils import timezone

from nodepilot.core import audit
from nodepilot.core.bearer_secrets import checked_name, digest_of, new_secret
from nodepilot.core.errors import Conflict, NotFound, Refusal
from nodepilot.core.models import User
from triggers.models import TriggerKey
from workflows.models import Workflow
from workflows.rights import Level, Rights

PREFIX = "npk_"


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
    hold_key(key)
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


def hold_key(key: TriggerKey) -> bool:
    """Keeps other users of the key out until the transaction ends. False if it no longer works."""
    return bool(_live_keys().select_for_update(no_key=True, of=["self"]).filter(pk=key.pk))


def _live_keys() -> QuerySet[TriggerKey]:
    return TriggerKey.objects.filter(revoked_at=None, maker__is_active=True)


def _names(workflows: Sequence[Workflow]) -> str:
    return "for " + ", ".join(f"'{workflow.name}' ({workflow.pk})" for workflow in workflows)
