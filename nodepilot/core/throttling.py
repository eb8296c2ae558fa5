"""Sign-in throttling: who is locked out, until when, and how that is lifted.

django-axes counts the failures, through the classes and functions that the AXES_* settings name. They count
per user name and address, so a stranger only ever locks out their own address.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from copy import copy
from datetime import datetime
from typing import Any

from axes.backends import AxesStandaloneBackend
from axes.handlers.database import AxesDatabaseHandler
from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.crypto import salted_hmac

from nodepilot.core import audit
from nodepilot.core.addresses import client_address
from nodepilot.core.delegation import Delegation
from nodepilot.core.errors import Forbidden
from nodepilot.core.fields import storable
from nodepilot.core.models import FailedSignIn, User
from nodepilot.core.roles import require

# An address may fail this many times as often as one name, which stops one password being tried on everyone.
NAMES_PER_ADDRESS = 10
Credentials = dict[str, Any] | None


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
        if not delegation.covers(user)
    ]
    if name in beyond:
        raise Forbidden("You are not allowed to lift the lockout of a user who has rights that you lack.")
    failures.exclude(username__in=beyond).delete()
    _record(actor, "lockout.lift", name, address, whole_address)


def record_sign_in(request: HttpRequest, user: User, how: str, *, refused: bool = False) -> None:
    """For someone who gave the right password."""
    action = "user.sign-in-failed" if refused else "user.sign-in"
    audit.record(user, action, user, f"from {client_address(request)} {how}")


def _record(actor: User | None, action: str, name: str, address: str, whole_address: bool = False) -> None:
    subject = audit.Named(name, User.objects.filter(username=name).values_list("pk", flat=True).first())
    audit.record(actor, action, subject, f"{'every name ' if whole_address else ''}from {address}")


class LockoutBackend(AxesStandaloneBackend):
    def authenticate(self, request: HttpRequest | None, **credentials: Any) -> None:
        # Without a request the caller is code on the server, which has no address to throttle.
        if request is not None:
            super().authenticate(request, **credentials)


class FailureCounter(AxesDatabaseHandler):
    def is_locked(self, request: Any, credentials: Credentials = None) -> bool:
        address = client_address(request)
        end = Lockouts.at(address).end_for(counted_name(request, credentials), address)
        request.locked_out_until = end
        return end is not None

    def user_login_failed(self, sender: Any, credentials: Credentials, request: Any = None, **_: Any) -> None:
        # An attempt during a lockout is not counted, so it cannot prolong it.
        if request is None or request.axes_locked_out:
            return
        # axes would store the form, the query string and headers, and any of them may hold a password.
        bare = copy(request)
        bare.GET = bare.POST = QueryDict()
        bare.axes_user_agent = bare.axes_http_accept = ""
        super().user_login_failed(sender, credentials or {}, bare)
        name, address = counted_name(request, credentials), client_address(request)
        _record(None, "user.sign-in-failed", name, address)
        if self.is_locked(request, credentials):
            request.axes_locked_out = True
            whole_address = bool(Lockouts.at(address).end_for_address(address))
            _record(None, "lockout.begin", name, address, whole_address)


def counted_name(request: HttpRequest, credentials: Credentials) -> str:
    """A name that is nobody's may be a password in the wrong field, so only a keyed hash of it is kept."""
    name = storable(str((credentials or {}).get("username") or ""))
    if User.objects.filter(username=name).exists():
        return name
    return f"(unknown name {salted_hmac(__name__, name, algorithm='sha256').hexdigest()[:8]})"


def seconds_locked_out(request: HttpRequest) -> int | None:
    """After an attempt to authenticate: how long the caller must wait, if at all."""
    end = getattr(request, "locked_out_until", None)
    return None if end is None else max(math.ceil((end - timezone.now()).total_seconds()), 1)


def answer_lockout(request: HttpRequest, response: HttpResponse, credentials: Credentials) -> HttpResponse:
    # The API has answered in its own format.
    if response.status_code == 429:
        return response
    seconds = seconds_locked_out(request) or 1
    page = render_to_string("admin/core/locked_out.html", {"minutes": math.ceil(seconds / 60)})
    return HttpResponse(page, status=429, headers={"Retry-After": str(seconds), "Cache-Control": "no-store"})
