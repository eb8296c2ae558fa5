"""Pages that other modules add to the workflows' section of the admin."""

from collections.abc import Callable
from typing import NamedTuple

from nodepilot.core.admin.pages import View


class Page(NamedTuple):
    pattern: str
    view: View
    name: str


registered: list[Page] = []


def register(pattern: str, name: str) -> Callable[[View], View]:
    """`@register("<uuid:pk>/audit/", "audit")` serves a view as admin:workflows_workflow_audit."""

    def add(view: View) -> View:
        registered.append(Page(pattern, view, name))
        return view

    return add
