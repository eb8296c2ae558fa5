"""The admin's home page. It reads every app, so it belongs to none of them."""

from django.contrib import admin

from nodepilot.admin import dashboard

admin.site.index = dashboard.show  # type: ignore[method-assign, assignment]
