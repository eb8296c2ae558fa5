"""The site's name, and who may see the pages that other packages add to it."""

from importlib import import_module
from typing import Any

from django.apps import apps
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Model
from django.http import HttpRequest

from nodepilot.core.admin.display import NOTHING
from nodepilot.core.admin.pages import ListAdmin, actor_of
from nodepilot.core.admin.passwords import SignInForm, change_own_password
from nodepilot.core.admin.task_queue import ReadableTasks

admin.site.login_form = SignInForm
admin.site.password_change = change_own_password  # type: ignore[assignment,method-assign]
admin.site.site_header = admin.site.site_title = "NodePilot"
admin.site.index_title = "Home"
admin.site.site_url = None
admin.site.empty_value_display = NOTHING
admin.site.enable_nav_sidebar = False


class SuperusersOnly:
    def has_module_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_authenticated and actor_of(request).is_superuser

    has_view_permission = has_change_permission = has_delete_permission = has_module_permission

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # Schedules can be added, but tasks cannot.
        return self.has_module_permission(request) and super().has_add_permission(request)  # type: ignore[misc]

    def history_view(self, request: HttpRequest, *arguments: Any, **options: Any) -> Any:
        # Django would first say whether the object exists.
        if not self.has_module_permission(request):
            raise PermissionDenied
        return super().history_view(request, *arguments, **options)  # type: ignore[misc]


def _take_pages_of(app_label: str) -> dict[type[Model], type]:
    """Unregisters the app's pages, and returns their classes."""
    app = apps.get_app_config(app_label)
    # Our apps come first, so this one has not registered its pages yet.
    import_module(f"{app.name}.admin")
    registered = filter(admin.site.is_registered, app.get_models())
    pages: dict[type[Model], type] = {model: type(admin.site.get_model_admin(model)) for model in registered}
    admin.site.unregister(list(pages))
    return pages


# A django-q2 schedule calls any Python function.
for _model, _stock in _take_pages_of("django_q").items():
    admin.site.register(_model, type(_stock.__name__, (SuperusersOnly, ReadableTasks, ListAdmin, _stock), {}))

# Their pages would make tokens and lift lockouts without an audit entry. We have our own.
_take_pages_of("knox")
_take_pages_of("axes")
