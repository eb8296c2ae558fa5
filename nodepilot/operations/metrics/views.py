"""The route /metrics, for Prometheus."""

from django.conf import settings
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

# The version that every Prometheus reads.
_TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    token = settings.NODEPILOT_METRICS_TOKEN
    if not (token and scheme.lower() == "bearer" and constant_time_compare(given.strip(), token)):
        refusal = "Set NODEPILOT_METRICS_TOKEN, and send it as a bearer token.\n"
        return HttpResponse(refusal, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})

    from prometheus_client.exposition import generate_latest

    from nodepilot.operations.metrics.subjects import DatabaseCollector

    try:
        return HttpResponse(generate_latest(DatabaseCollector()), _TEXT_FORMAT)
    except Error:
        return HttpResponse("The database is unavailable.\n", "text/plain", 503)
