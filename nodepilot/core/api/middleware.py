"""Keeps Django's HTML error pages out of the API."""

import logging
from collections.abc import Callable
from typing import Any

from django.core.signals import request_started
from django.http import HttpRequest, HttpResponseBase
from django.utils.cache import patch_cache_control

from nodepilot.core.api.problems import problem, trace_id

logger = logging.getLogger(__name__)

CONTENT_TYPE_AS_SENT = "nodepilot.content_type_as_sent"
"""A key of `request.META`, for a view that reads the body's charset itself."""

_DETAILS = {
    400: "The request is malformed, or its Host header is not in NODEPILOT_ALLOWED_HOSTS.",
    404: "There is no such route. Paths have no trailing slash, and ids are GUIDs.",
    500: "NodePilot failed to answer. The server's log has the cause, next to this traceId.",
}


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
