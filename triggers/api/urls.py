"""The routes of trigger keys, and those that each trigger type lists in its own `api` module."""

from nodepilot.core.discovery import import_all_named
from triggers.external import api as external

_modules = (external, *import_all_named("api", "triggers.types"))
urlpatterns = [route for module in _modules for route in module.urlpatterns]
