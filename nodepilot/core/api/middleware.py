"""Keeps Django's HTML error pages out of the API."""

import logging
from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.utils.cache import patch_cache_control

from nodepilot.core.api.problems import problem, trace_id

logger = logging.getLogger(__name__)

_DETAILS = {
    400: "The request is malformed, or its Host header is not in NODEPILOT_ALLOWED_HOSTS.",
    404: "There is no such route. Paths have no trailing slash, and ids are GUIDs.",
    500: "NodePilot failed to answer. The server's log has the cause, next to this traceId.",
}


class ApiMiddleware:
    """It stands before the middleware that can refuse a request, so that it sees their answers too."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if not f"{request.path_info}/".startswith("/api/"):
            return self.get_response(request)
        if request.encoding:
            # Django would decode the query string with whatever charset the body claims to have.
            request.encoding = "utf-8"
        response = self.get_response(request)
        status = response.status_code
        if status >= 400 and response.get("Content-Type", "").startswith("text/html"):
            response = problem(request, status, _DETAILS.get(status, response.reason_phrase))
            if status >= 500:
                logger.error("%r failed (trace %s).", request, trace_id(request))
        patch_cache_control(response, no_store=True)
        return response
