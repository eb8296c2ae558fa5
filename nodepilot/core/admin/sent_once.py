"""Carries a form of the admin out once, however often the browser sends it.

Django masks the CSRF token anew for each page that it renders. So the same token with the same values is the
same submission, and no form has to do anything to be covered.
"""

import json
import time
from collections.abc import Callable
from datetime import timedelta
from hashlib import file_digest
from typing import Any

from django.contrib import messages
from django.db import IntegrityError, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils import timezone
from django.utils.crypto import salted_hmac

from nodepilot.core.fields import storable
from nodepilot.core.models import SentForm

KEPT_FOR = timedelta(days=1)
MOST_WAIT_SECONDS = 15
_POLL_SECONDS = 0.1
_REPEATED = "This form had been sent already, so it was not carried out again."


def shown_once(response: HttpResponse, afterwards: str) -> HttpResponse:
    """Marks a page that reports something done without a redirect. A repeat leads to `afterwards`."""
    response.afterwards = afterwards  # type: ignore[attr-defined]
    return response


class SentOnceMiddleware:
    """It stands before the sessions' middleware, so that a repeat is answered after the session is stored."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        if digest := getattr(request, "claimed_form", None):
            claimed = SentForm.objects.filter(pk=digest)
            if location := response.get("Location") or getattr(response, "afterwards", ""):
                told = [[each.level, storable(str(each))] for each in messages.get_messages(request)]
                claimed.update(location=location, messages=told)
            else:
                # A refusal, a question or a download, any of which may be asked for again.
                claimed.delete()
        return response

    def process_view(self, request: Any, *_: Any) -> HttpResponse | None:
        if not _is_admin_form(request):
            return None
        digest, deadline = _digest(request), time.monotonic() + MOST_WAIT_SECONDS
        while True:
            first = SentForm.objects.filter(pk=digest).first()
            if first is None and _claim(digest):
                request.claimed_form = digest
                return None
            if first and first.location:
                return _answer_again(request, first)
            if time.monotonic() >= deadline:
                return render(request, "409.html", status=409)
            time.sleep(_POLL_SECONDS)


def _is_admin_form(request: Any) -> bool:
    match = request.resolver_match
    return (
        request.method == "POST"
        and match.namespace == "admin"
        # Their answer is a cookie, which a repeat would not get.
        and match.url_name not in ("login", "logout")
        and request.user.is_authenticated
        and "csrfmiddlewaretoken" in request.POST
    )


def _digest(request: Any) -> str:
    """Keyed, since the values may be passwords."""
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            files.append([name, upload.name, file_digest(upload.file, "sha256").hexdigest()])
            upload.seek(0)
    sent = json.dumps([str(request.user.pk), request.get_full_path(), list(request.POST.lists()), files])
    return salted_hmac(__name__, sent, algorithm="sha256").hexdigest()


def _claim(digest: str) -> bool:
    SentForm.objects.filter(sent_at__lt=timezone.now() - KEPT_FOR).delete()
    try:
        with transaction.atomic():
            SentForm.objects.create(digest=digest)
    except IntegrityError:
        return False
    return True


def _answer_again(request: HttpRequest, first: SentForm) -> HttpResponse:
    """The browser may or may not have taken the first answer, and with it the cookie of its messages."""
    told = [(each.level, str(each)) for each in messages.get_messages(request)]
    told += [(level, text) for level, text in first.messages]
    for level, text in dict.fromkeys([*told, (messages.INFO, _REPEATED)]):
        messages.add_message(request, level, text)
    return HttpResponseRedirect(first.location)
