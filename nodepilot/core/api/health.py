"""Probes for load balancers and supervisors. They are anonymous, so they tell nothing else."""

from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from nodepilot.core.models import User


@require_safe
@never_cache
def live(request: HttpRequest) -> HttpResponse:
    return HttpResponse("Healthy", content_type="text/plain")


@require_safe
@never_cache
def ready(request: HttpRequest) -> HttpResponse:
    try:
        # A real table, so that a database that was never migrated does not pass.
        User.objects.exists()
    except Error:
        return HttpResponse("Unhealthy", content_type="text/plain", status=503)
    return HttpResponse("Healthy", content_type="text/plain")
