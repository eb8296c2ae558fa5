from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from nodepilot.core.api import health

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
    path("api/", include("nodepilot.core.api.urls")),
    path("api/", include("workflows.api.urls")),
    path("api/", include("executions.api.urls")),
    path("healthz/live", health.live),
    path("healthz/ready", health.ready),
]
