"""The page for a request that failed."""

import sys

from django.http import HttpRequest, HttpResponse
from django.template import Context, Template
from django.views import defaults

from nodepilot.core.outages import is_outage, outage_message

_UNAVAILABLE = """{% extends "error.html" %}
{% block title %}Unavailable{% endblock %}
{% block message %}<h1>NodePilot cannot do that just now</h1><p>{{ message }}</p>{% endblock %}"""


def server_error(request: HttpRequest) -> HttpResponse:
    """Django calls it while it handles the exception, whether a view or a middleware raised that."""
    error = sys.exception()
    if error and is_outage(error):
        page = Template(_UNAVAILABLE).render(Context({"message": outage_message(error)}))
        return HttpResponse(page, status=503, headers={"Cache-Control": "no-store"})
    return defaults.server_error(request)
