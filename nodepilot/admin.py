"""Django imports this at start-up. It loads the admin pages of every feature."""

from django.contrib import admin

from nodepilot.core.discovery import import_all_named
from nodepilot.dashboard.admin import show

for package in ("workflows", "executions", "triggers"):
    import_all_named("admin", package)

admin.site.index = show  # type: ignore[method-assign, assignment]
