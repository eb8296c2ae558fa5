"""Errors as application/problem+json, and the middleware that keeps Django's HTML ones out of the API."""

import json
import logging
import uuid
from collections.abc import Callable, Mapping
from datetime import datetime
from http import HTTPStatus
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.core.signals import request_started
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.cache import patch_cache_control
from rest_framework.exceptions import APIException, NotAuthenticated

from nodepilot.core.api.fields import iso_utc
from nodepilot.core.errors import Refusal, Throttled
from nodepilot.core.outages import is_outage, outage_message
from workflows.definition.reading import MOST_DEPTH

logger = logging.getLogger(__name__)

CONTENT_TYPE_AS_SENT = "nodepilot.content_type_as_sent"
"""A key of `request.META`, for a view that reads the body's charset itself."""

_DETAILS = {
    400: "The request is malformed, or its Host header is not in NODEPILOT_ALLOWED_HOSTS.",
    404: "There is no such route. Paths have no trailing slash, and ids are GUIDs.",
    500: "NodePilot failed to answer. The server's log has the cause, next to this traceId.",
}


def problem(
    request: HttpRequest, status: int, detail: str, code: str = "", extras: Mapping[str, Any] | None = None
) -> HttpResponse:
    body = {
        "status": status,
        "title": HTTPStatus(status).phrase,
        "detail": detail,
        "instance": request.path,
        "code": code or HTTPStatus(status).name,
        "traceId": trace_id(request),
    }
    for name, value in (extras or {}).items():
        body[name] = iso_utc(value) if isinstance(value, datetime) else value
    response = HttpResponse(json.dumps(body), status=status, content_type="application/problem+json")
    if status == HTTPStatus.UNAUTHORIZED:
        response["WWW-Authenticate"] = "Bearer"
    return response


def trace_id(request: HttpRequest) -> str:
    """Ties an answer to its line in the server's log."""
    return str(request.META.setdefault("nodepilot.trace_id", uuid.uuid4().hex))


def answer_exception(error: Exception, context: Mapping[str, Any]) -> HttpResponse | None:
    """DRF's exception handler. It leaves our own bugs to Django, which logs them."""
    request = context["request"]
    match error:
        case Throttled():
            response = problem(request, error.status, str(error), error.code)
            response["Retry-After"] = str(error.seconds)
            return response
        case Refusal():
            return problem(request, error.status, str(error), error.code, error.extras)
        case NotAuthenticated():
            return problem(request, 401, "Sign in at /api/auth/login, and send the token or the cookie.")
        case APIException():
            return problem(request, error.status_code, str(error.detail))
        case SuspiciousOperation():
            return problem(request, 400, str(error))
        case RecursionError():
            # JSON can be just shallow enough to be parsed, and too deep to be written out further down.
            message = f"The JSON is nested too deeply; the limit is {MOST_DEPTH} levels."
            return problem(request, 400, message, "invalid-json")
        case _ if is_outage(error):
            logger.error("The database is unavailable (trace %s): %s", trace_id(request), error)
            return problem(request, 503, outage_message(error), "DATABASE_UNAVAILABLE")
    return None


class ApiMiddleware:
    """It stands before the middleware that can refuse a request, so that it sees their answers too."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response
        request_started.connect(_drop_charsets)

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if not _is_api(request.path_info):
            return self.get_response(request)
        response = self.get_response(request)
        status = response.status_code
        if status >= 400 and response.get("Content-Type", "").startswith("text/html"):
            response = problem(request, status, _DETAILS.get(status, response.reason_phrase))
            if status >= 500:
                logger.error("%r failed (trace %s).", request, trace_id(request))
        patch_cache_control(response, no_store=True)
        return response


def _is_api(path: str) -> bool:
    return f"{path}/".startswith("/api/")


def _drop_charsets(environ: dict[str, Any] | None = None, **_: Any) -> None:
    """JSON tells its own encoding, so the charsets in a Content-Type can only do harm.

    Django decodes the query string with them, and crashes on an odd one before any middleware runs.
    """
    if environ and environ.get("CONTENT_TYPE") and _is_api(environ.get("PATH_INFO", "")):
        environ[CONTENT_TYPE_AS_SENT] = environ["CONTENT_TYPE"]
        media_type, *parameters = environ["CONTENT_TYPE"].split(";")
        # A name that ends in a star brings a charset of its own (RFC 2231).
        harmless = [each for each in parameters if "charset" not in each.lower() and "*" not in each]
        environ["CONTENT_TYPE"] = ";".join([media_type, *harmless])
