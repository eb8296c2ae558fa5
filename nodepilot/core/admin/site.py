"""The site's name, and who may see the pages that other packages add to it."""

from importlib import import_module
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest

from nodepilot.core.admin.pages import actor_of

admin.site.site_header = admin.site.site_title = "NodePilot"
admin.site.index_title = "Home"
admin.site.index_template = "admin/home.html"
admin.site.site_url = None
admin.site.enable_nav_sidebar = False


class SuperusersOnly:
    def has_module_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_authenticated and actor_of(request).is_superuser

    has_view_permission = has_add_permission = has_module_permission
    has_change_permission = has_delete_permission = has_module_permission

    def history_view(self, request: HttpRequest, *arguments: Any, **options: Any) -> Any:
        # Django would first say whether the object exists.
        if not self.has_module_permission(request):
            raise PermissionDenied
        return super().history_view(request, *arguments, **options)  # type: ignore[misc]


def _reserve_for_superusers(app_label: str) -> None:
    app = apps.get_app_config(app_label)
    # Our apps come first, so this one has not registered its pages yet.
    import_module(f"{app.name}.admin")
    for model in filter(admin.site.is_registered, app.get_models()):
        stock = type(admin.site.get_model_admin(model))
        admin.site.unregister(model)
        admin.site.register(model, type(stock.__name__, (SuperusersOnly, stock), {}))


# A django-q2 schedule calls any Python function, and a token signs in as any user.
_reserve_for_superusers("django_q")
_reserve_for_superusers("knox")
# Its pages lift lockouts without an audit entry.
_reserve_for_superusers("axes")
