"""Fits django-axes to NodePilot. The AXES_* settings point here."""

import math
from copy import copy
from typing import Any

from axes.backends import AxesStandaloneBackend
from axes.handlers.database import AxesDatabaseHandler
from django.http import HttpRequest, HttpResponse, QueryDict
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.crypto import salted_hmac

from nodepilot.core.addresses import client_address
from nodepilot.core.fields import storable
from nodepilot.core.lockouts import Lockouts, record_lockout
from nodepilot.core.models import User

Credentials = dict[str, Any] | None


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
        if self.is_locked(request, credentials):
            request.axes_locked_out = True
            record_lockout(counted_name(request, credentials), client_address(request))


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
