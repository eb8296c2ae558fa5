from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from nodepilot.core.api import health, reference

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
    path("api/", include("nodepilot.core.api.urls")),
    path("api/", include("workflows.api.urls")),
    path("api/", include("executions.api.urls")),
    path("api/", include("triggers.api.urls")),
    path("api/schema", reference.Schema.as_view(), name="api-schema"),
    path("api/docs", reference.Reference.as_view(), name="api-reference"),
    path("healthz/live", health.live),
    path("healthz/ready", health.ready),
]
