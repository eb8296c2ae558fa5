"""The lockout guard: a wrong password costs one failed logon, however many steps hold it.

A credential that has not logged on lately is tried by one step at a time, across all workers. A denied
logon puts it on hold. All but `wait_for_permit` are each one short database job, and safe to repeat.
"""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from executions.activities.failures import PermanentError
from executions.remote.slots import Caller, wait_for
from nodepilot.core import audit
from nodepilot.core.crypto import Undecryptable, unseal
from workflows.models import Credential

TRUSTED_FOR = timedelta(minutes=5)
TURN_LASTS = timedelta(seconds=45)
"""Well beyond the time limit of a logon, so that only a dead worker's turn expires."""

_NO_TURN = {"turn_ticket": None, "turn_expires_at": None}


@dataclass(frozen=True)
class Permit:
    """Allows one logon with the password that the credential has now."""

    credential: Credential
    ticket: UUID

    @property
    def password(self) -> str:
        return password_of(self.credential)


def require_usable(credential: Credential) -> None:
    if credential.held_at:
        raise PermanentError(
            f"The credential '{credential}' has been on hold since "
            f"{timezone.localtime(credential.held_at):%Y-%m-%d %H:%M:%S}: {credential.hold_reason} "
            "Change its password, or have an admin release it."
        )
    password_of(credential)


def password_of(credential: Credential) -> str:
    try:
        return str(unseal(credential.sealed_password))
    except Undecryptable as error:
        message = (
            f"The password of the credential '{credential}' cannot be decrypted. {error} Enter it again."
        )
        raise PermanentError(message) from None


def hold_notice(credential: Credential) -> str:
    return (
        f"The credential '{credential}' is now on hold, so that the account is not locked out. "
        "Change its password, or have an admin release it."
    )


def wait_for_permit(credential: Credential, caller: Caller) -> Permit:
    job = partial(ask, credential.pk, uuid4())
    return wait_for(lambda: caller.query(job), caller, f"Waiting while another step tries '{credential}'.")


def ask(credential_id: UUID, ticket: UUID) -> Permit | None:
    """None while someone else has the turn."""
    rows = Credential.objects.filter(pk=credential_id)
    credential = rows.first()
    if credential is None:
        raise PermanentError("The credential has been deleted.")
    require_usable(credential)
    unchanged = rows.filter(revision=credential.revision, held_at=None)
    if unchanged.filter(last_logon_at__gt=Now() - TRUSTED_FOR).exists():
        return Permit(credential, ticket)
    is_free = Q(turn_ticket=None) | Q(turn_ticket=ticket) | Q(turn_expires_at__lt=Now())
    took_turn = unchanged.filter(is_free).update(turn_ticket=ticket, turn_expires_at=Now() + TURN_LASTS)
    return Permit(credential, ticket) if took_turn else None


@transaction.atomic
def logged_on(permit: Permit) -> None:
    # Busy credentials are not written on every logon.
    is_stale = Q(last_logon_at=None) | Q(last_logon_at__lt=Now() - TRUSTED_FOR / 10)
    _as_tried(permit).filter(is_stale).update(last_logon_at=Now())
    give_up(permit)


@transaction.atomic
def denied(permit: Permit, machine_name: str) -> None:
    reason = f"'{machine_name}' denied its logon."
    if _as_tried(permit).update(held_at=Now(), hold_reason=reason, last_logon_at=None):
        audit.record(None, "credential.hold", permit.credential, reason)
    give_up(permit)


def give_up(permit: Permit) -> None:
    """End the turn, if the permit has it."""
    Credential.objects.filter(pk=permit.credential.pk, turn_ticket=permit.ticket).update(**_NO_TURN)


def _as_tried(permit: Permit) -> QuerySet[Credential]:
    """What an old password did says nothing about a new one."""
    return Credential.objects.filter(
        pk=permit.credential.pk, revision=permit.credential.revision, held_at=None
    )
