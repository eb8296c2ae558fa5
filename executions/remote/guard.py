"""The lockout guard: a wrong password costs one failed logon, however many steps hold it.

A credential that has not logged on lately is tried by one step at a time, across all workers. A denied
logon puts it on hold. Credentials that hold the same password for one account, however they spell it, share
the turn and the hold. All but `wait_for_permit` are each one short database job, and safe to repeat.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from uuid import UUID, uuid4

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from executions.activities.failures import PermanentError
from executions.connectors.transport import split_account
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
    turn_at: UUID | None = None
    """The credential whose row holds the turn. None if no turn was needed."""

    @property
    def password(self) -> str:
        return password_of(self.credential)

    @property
    def awaits_domain(self) -> bool:
        """Whether the credential has not logged on since it was `doubted`."""
        return self.credential.kerberos_worked and self.credential.last_logon_at is None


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
    turn_at = _namesakes(credential)[0].pk
    permit, turn = Permit(credential, ticket, turn_at), Credential.objects.filter(is_free, pk=turn_at)
    if not turn.update(turn_ticket=ticket, turn_expires_at=Now() + TURN_LASTS):
        return None
    # The turn may have become free through a denial that came after the row was read.
    if current := unchanged.first():
        return replace(permit, credential=current)
    give_up(permit)
    return None


@transaction.atomic
def logged_on(permit: Permit, *, by_kerberos: bool = False) -> None:
    # The turn's row has the lowest id. Locking rows in that order keeps two verdicts from a deadlock.
    give_up(permit)
    # Busy credentials are not written on every logon.
    is_stale = Q(last_logon_at=None) | Q(last_logon_at__lt=Now() - TRUSTED_FOR / 10)
    _as_tried(permit.credential).filter(is_stale).update(last_logon_at=Now())
    if by_kerberos and not permit.credential.kerberos_worked:
        _as_tried(permit.credential).update(kerberos_worked=True)


@transaction.atomic
def doubted(permit: Permit) -> None:
    """NTLM denied a password that Kerberos once took, while no controller answered. NTLM may just be off.

    In place of a hold, it waits for the domain's verdict. So a wrong password costs two failed logons.
    """
    give_up(permit)
    for credential in _namesakes(permit.credential):
        _as_tried(credential).update(last_logon_at=None)


@transaction.atomic
def denied(permit: Permit, machine_name: str, *, by_domain: bool = False) -> None:
    """`by_domain` says that a user name without a domain meant the domain's account, not a local one."""
    give_up(permit)
    tried = permit.credential
    for credential in _namesakes(tried):
        domains = [split_account(each.account)[1].casefold() for each in (tried, credential)]
        if credential == tried or _is_one_domain(*domains) or (by_domain and "" in domains):
            whose = (
                "its logon" if credential == tried else "the same account and password in another credential"
            )
            reason = f"'{machine_name}' denied {whose}."
            if _as_tried(credential).update(held_at=Now(), hold_reason=reason, last_logon_at=None):
                audit.record(None, "credential.hold", credential, reason)


def give_up(permit: Permit) -> None:
    """End the turn, if the permit has it."""
    if permit.turn_at:
        Credential.objects.filter(pk=permit.turn_at, turn_ticket=permit.ticket).update(**_NO_TURN)


def _namesakes(credential: Credential) -> list[Credential]:
    """It, and the others with its user name and its password, by id. Their domains may differ."""
    user, password = split_account(credential.account)[0], password_of(credential)
    found = [credential]
    for other in Credential.objects.filter(username__icontains=user).exclude(pk=credential.pk):
        with suppress(Undecryptable):
            is_named_alike = split_account(other.account)[0].casefold() == user.casefold()
            if is_named_alike and unseal(other.sealed_password) == password:
                found.append(other)
    return sorted(found, key=lambda each: each.pk)


def _is_one_domain(one: str, other: str) -> bool:
    """`corp` is short for `corp.example`. Local accounts of one name may be those of different machines."""
    is_local = bool({one, other} & {"", "."})
    return not is_local and (one in (other, other.split(".")[0]) or other == one.split(".")[0])


def _as_tried(credential: Credential) -> QuerySet[Credential]:
    """What an old password did says nothing about a new one."""
    return Credential.objects.filter(pk=credential.pk, revision=credential.revision, held_at=None)
