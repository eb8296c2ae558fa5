from django.contrib import admin
from django.urls import include, path, register_converter
from django.views.generic import RedirectView

from nodepilot.core.api import reference
from nodepilot.core.api.views import GuidConverter
from nodepilot.operations.metrics.views import metrics

register_converter(GuidConverter, "guid")
admin.autodiscover()

# No model has a page outside the admin, and this view would tell anyone which ids exist.
_admin_pages = [each for each in admin.site.get_urls() if getattr(each, "name", None) != "view_on_site"]

handler500 = "nodepilot.core.outages.server_error"

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", (_admin_pages, "admin", admin.site.name)),
    path("api/", include("nodepilot.core.api.urls")),
    path("api/", include("workflows.api.urls")),
    path("api/", include("executions.api.urls")),
    path("api/", include("triggers.api.urls")),
    path("api/", include("workflows.portability.api.urls")),
    path("api/", include("workflows.resources.api.urls")),
    path("api/", include("executions.resources.mcp_servers.api")),
    path("api/", include("workflows.designer.api")),
    path("api/", include("workflows.dependencies.api")),
    path("api/schema", reference.Schema.as_view(), name="api-schema"),
    path("api/docs", reference.Reference.as_view(), name="api-reference"),
    path("metrics", metrics),
]
