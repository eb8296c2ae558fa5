"""Pages that other modules add to the workflows' section of the admin."""

from collections.abc import Callable

from nodepilot.core.admin.pages import View

registered: list[tuple[str, View, str]] = []
"""The pattern, view and name of each."""


def register(pattern: str, name: str) -> Callable[[View], View]:
    """`@register("<uuid:pk>/audit/", "audit")` serves a view as admin:workflows_workflow_audit."""

    def add(view: View) -> View:
        registered.append((pattern, view, name))
        return view

    return add
