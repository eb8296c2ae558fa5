"""The page for a request that failed."""

import sys

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.views import defaults

from nodepilot.core.outages import is_outage, outage_message


def server_error(request: HttpRequest) -> HttpResponse:
    """Django calls it while it handles the exception, whether a view or a middleware raised that."""
    error = sys.exception()
    if error and is_outage(error):
        page = render_to_string("503.html", {"message": outage_message(error)})
        return HttpResponse(page, status=503, headers={"Cache-Control": "no-store"})
    return defaults.server_error(request)
