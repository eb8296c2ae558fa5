"""Who is locked out of signing in, until when, and how that is lifted.

Failures count per user name and address, so a stranger only ever locks out their own address.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from nodepilot.core import audit
from nodepilot.core.delegation import Delegation
from nodepilot.core.errors import Forbidden
from nodepilot.core.models import FailedSignIn, User
from nodepilot.core.roles import require

# An address may fail this many times as often as one name, which stops one password being tried on everyone.
NAMES_PER_ADDRESS = 10


class Lockouts:
    """The lockouts that follow from some failures. Those must be all recent ones of their addresses."""

    def __init__(self, failures: Iterable[FailedSignIn]) -> None:
        self._by_address: dict[str | None, list[FailedSignIn]] = defaultdict(list)
        for failure in sorted(failures, key=lambda each: each.attempt_time, reverse=True):
            self._by_address[failure.ip_address].append(failure)

    @classmethod
    def at(cls, address: str | None) -> "Lockouts":
        return cls(recent_failures().filter(ip_address=address))

    def end_for(self, name: str | None, address: str | None) -> datetime | None:
        of_name = [each for each in self._by_address[address] if each.username == name]
        ends = (_end(of_name, settings.NODEPILOT_LOGIN_ATTEMPTS), self.end_for_address(address))
        return max(filter(None, ends), default=None)

    def end_for_address(self, address: str | None) -> datetime | None:
        return _end(self._by_address[address], settings.NODEPILOT_LOGIN_ATTEMPTS * NAMES_PER_ADDRESS)


def _end(newest_first: list[FailedSignIn], limit: int) -> datetime | None:
    """When enough failures have aged out for the rest to be under the limit."""
    count = 0
    for failure in newest_first:
        count += failure.failures_since_start
        if count >= limit:
            return failure.attempt_time + settings.AXES_COOLOFF_TIME
    return None


def recent_failures() -> QuerySet[FailedSignIn]:
    recent: QuerySet[FailedSignIn] = FailedSignIn.objects.filter(
        attempt_time__gt=timezone.now() - settings.AXES_COOLOFF_TIME
    )
    return recent


def record_lockout(name: str, address: str) -> None:
    _record(None, "lockout.begin", name, address, bool(Lockouts.at(address).end_for_address(address)))


@transaction.atomic
def lift(actor: User, failure: FailedSignIn) -> None:
    """Forgets the name's failures at that address, or all of them if the whole address is locked out."""
    require(actor, "core.delete_failedsignin", "lift lockouts")
    name, address = str(failure.username), str(failure.ip_address)
    whole_address = bool(Lockouts.at(address).end_for_address(address))
    failures = FailedSignIn.objects.filter(ip_address=address)
    if not whole_address:
        failures = failures.filter(username=name)
    delegation = Delegation(actor)
    # Otherwise an Admin could guess at a superuser's password without end.
    beyond = [
        user.username
        for user in User.objects.filter(username__in=failures.values("username"))
        if not delegation.covers_user(user)
    ]
    if name in beyond:
        raise Forbidden("You are not allowed to lift the lockout of a user who has rights that you lack.")
    failures.exclude(username__in=beyond).delete()
    _record(actor, "lockout.lift", name, address, whole_address)


def _record(actor: User | None, action: str, name: str, address: str, whole_address: bool) -> None:
    subject = audit.Named(name, User.objects.filter(username=name).values_list("pk", flat=True).first())
    audit.record(actor, action, subject, f"{'every name ' if whole_address else ''}from {address}")
