"""Django imports this along with the URLs. It loads the admin pages of every feature."""

from django.contrib import admin

from nodepilot.core.discovery import import_all_named
from nodepilot.dashboard.admin import show
from workflows.resources.admin import register_pages

for package in ("workflows", "executions", "triggers"):
    import_all_named("admin", package)

register_pages()
admin.site.index = show  # type: ignore[method-assign, assignment]
