"""Writing credentials, and releasing them from a hold."""

from collections.abc import Iterable
from contextlib import suppress

from django.db import transaction
from django.db.models import Q

from nodepilot.core import audit
from nodepilot.core.crypto import Undecryptable, seal, unseal
from nodepilot.core.errors import field_refusal
from nodepilot.core.models import User
from nodepilot.core.roles import require
from workflows.models import Credential, Machine
from workflows.resources.verbs import record_saving, require_may_save
from workflows.verbs.saving import editable_fields, require_valid, stored_state

PASSWORD_LENGTHS = range(8, 1025)
_UNTRIED = {"last_logon_at": None, "kerberos_worked": False, "held_at": None, "hold_reason": ""}


@transaction.atomic
def save_credential(
    actor: User | None,
    credential: Credential,
    password: str | None,
    machines: Iterable[Machine] | None = None,
) -> None:
    """Save the credential's fields as set on it. None keeps the stored password, or the tied machines.

    Another password or account lifts a hold.
    """
    rights = require_may_save(actor, credential)
    require_valid(credential)
    stored = stored_state(credential)
    if stored:
        # Otherwise its ties to machines could be lifted by someone who is not trusted with it.
        rights.require_use(stored)
    if (password is None and not stored) or (password is not None and len(password) not in PASSWORD_LENGTHS):
        lengths = f"{PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]:,}"
        raise field_refusal("password", f"must have {lengths} characters.")
    changes: dict[str, object] = {}
    if password is not None and not (stored and _has_password(stored, password)):
        changes["sealed_password"] = seal(password)
    if stored and (changes or stored.account != credential.account):
        changes |= _UNTRIED | {"revision": stored.revision + 1}
        _forget_failed_tests(credential)
    for name, value in changes.items():
        setattr(credential, name, value)
    credential.save(update_fields=[*editable_fields(credential), *changes] if stored else None)
    tied = set(credential.machines.all())
    if machines is not None:
        credential.machines.set(machines)
    patterns = credential.host_patterns and f", host patterns: {credential.host_patterns}"
    record_saving(actor, credential, stored, f"{credential.account}, new password{patterns}", machines=tied)


@transaction.atomic
def release_credential(actor: User | None, credential: Credential) -> None:
    """The next step tries it once more, alone."""
    require(actor, "workflows.release_credential", "release a credential from its hold")
    if Credential.objects.filter(pk=credential.pk, held_at__isnull=False).update(**_UNTRIED):
        _forget_failed_tests(credential)
        audit.record(actor, "credential.release", credential)
    credential.refresh_from_db()


def _forget_failed_tests(credential: Credential) -> None:
    """They speak of the credential as it was. Older tests did not note which one they tried."""
    tried = Q(checked_with=credential.pk) | Q(checked_with=None, default_credential=credential)
    Machine.objects.filter(tried).exclude(check_error="").update(checked_at=None, check_error="")


def _has_password(credential: Credential, password: str) -> bool:
    with suppress(Undecryptable):
        return bool(unseal(credential.sealed_password) == password)
    return False
