"""Errors as application/problem+json."""

import json
import logging
import uuid
from collections.abc import Mapping
from datetime import datetime
from http import HTTPStatus
from typing import Any

from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest, HttpResponse
from rest_framework.exceptions import APIException, NotAuthenticated

from nodepilot.core.api.fields import iso_utc
from nodepilot.core.errors import Refusal, Throttled
from nodepilot.core.outages import is_outage, outage_message
from workflows.definition.reading import MOST_DEPTH

logger = logging.getLogger(__name__)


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
