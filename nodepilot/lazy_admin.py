"""Django's admin, with its pages left for the URLs to import. Workers and most commands never need them."""

from typing import Any

from django.contrib import admin
from django.contrib.admin import apps
from django.contrib.admin.checks import check_admin_app, check_dependencies
from django.core import checks


class LazyAdminConfig(apps.SimpleAdminConfig):
    def ready(self) -> None:
        checks.register(check_dependencies, checks.Tags.admin)
        checks.register(_check_pages, checks.Tags.admin)


def _check_pages(**options: Any) -> list[checks.CheckMessage]:
    # Django's own check may run before the URLs are imported, and would find nothing to look at.
    admin.autodiscover()
    return list(check_admin_app(**options))
