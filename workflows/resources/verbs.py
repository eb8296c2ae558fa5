"""The verbs that serve any kind of resource, and the parts that the kinds' own verbs share."""

from collections.abc import Iterable
from typing import Any, TypeVar

from django.db import IntegrityError, transaction
from django.db.models import Model

from nodepilot.core import audit
from nodepilot.core.crypto import seal
from nodepilot.core.errors import Conflict, Refusal, field_refusal
from nodepilot.core.fields import storable
from nodepilot.core.models import User
from workflows.dependencies.guard import require_unused
from workflows.resources.auditing import describe_change, erase_secrets_of
from workflows.resources.registry import kind_of
from workflows.rights import Rights
from workflows.verbs.saving import editable_fields, require_valid, stored_state

M = TypeVar("M", bound=Model)
MOST_SECRET_CHARACTERS = 16_384


@transaction.atomic
def save_resource(actor: User | None, resource: Model, **secrets: str | None) -> None:
    """For a kind without rules of its own. A secret of None keeps the stored one, and "" removes it."""
    kind, rights = kind_of(type(resource)), require_may_save(actor, resource)
    require_valid(resource)
    stored = stored_state(resource)
    if stored and kind.is_grantable:
        rights.require_use(stored)
    # Any setting may say where a secret is sent.
    settings = set(editable_fields(resource)) - {"name", "description"}
    for name, column in kind.secrets.items():
        if (given := secrets.get(name)) is None:
            refusal = field_refusal(name, "enter it again, since the settings change.")
            sealed = kept_secret(resource, stored, column.name, settings, refusal)
        else:
            sealed = sealed_text(name, given, MOST_SECRET_CHARACTERS)
        if not (sealed or column.blank):
            raise field_refusal(name, "must not be empty.")
        setattr(resource, column.name, sealed)
    save_under_its_name(resource)
    record_saving(actor, resource, stored, ", ".join(f"new {name}" for name in secrets if secrets[name]))


@transaction.atomic
def switch_resource(actor: User | None, resource: Any, *, enabled: bool) -> None:
    kind = kind_of(type(resource))
    Rights(actor).require_to("change", kind.model)
    if kind.rows().filter(pk=resource.pk, is_enabled=not enabled).update(is_enabled=enabled):
        audit.record(actor, f"{kind.audit_name}.{'enable' if enabled else 'disable'}", resource)
    resource.is_enabled = enabled


@transaction.atomic
def delete_resource(actor: User | None, resource: Model, *, force: bool = False) -> None:
    kind = kind_of(type(resource))
    Rights(actor).require_to("delete", kind.model)
    kind.check_deletion(resource)
    require_unused(actor, resource, force=force)
    audit.record(actor, f"{kind.audit_name}.delete", resource)
    resource.delete()


def require_may_save(actor: User | None, resource: Model) -> Rights:
    rights = Rights(actor)
    rights.require_to("add" if resource._state.adding else "change", type(resource))
    return rights


def record_saving(
    actor: User | None,
    resource: M,
    stored: M | None,
    summary: str = "",
    erasable: str = "",
    **earlier: object,
) -> None:
    """`summary` describes a new one. `earlier` has what `stored` no longer tells, such as its links."""
    kind = kind_of(type(resource))
    erase_secrets_of(resource)
    if stored:
        detail = describe_change(stored, resource, kind.audited(stored) | earlier, kind.audited(resource))
        audit.record(actor, f"{kind.audit_name}.change", resource, detail, erasable)
    else:
        audit.record(actor, f"{kind.audit_name}.create", resource, summary)


def differs(resource: M, stored: M, fields: Iterable[str]) -> bool:
    return any(getattr(stored, name) != getattr(resource, name) for name in fields)


def kept_secret(
    resource: M, stored: M | None, column: str, destination: Iterable[str], refusal: Refusal
) -> str:
    """The sealed value that stays. If its destination could change, an editor could have it sent to them."""
    sealed: str = getattr(stored, column, "")
    if stored and sealed and differs(resource, stored, destination):
        raise refusal
    return sealed


def sealed_text(name: str, text: str, limit: int) -> str:
    if len(text) > limit or storable(text) != text:
        raise field_refusal(name, f"must be text of at most {limit:,} characters.")
    return seal(text) if text else ""


def save_under_its_name(resource: Model) -> None:
    name = resource.serializable_value("name")
    if "{{" in name:
        raise field_refusal("name", "must not look like a template.")
    try:
        with transaction.atomic():
            resource.save()
    except IntegrityError:
        message = f"name: there is already {kind_of(type(resource)).a_noun} called '{name}'."
        raise Conflict(message, field="name") from None
