"""What the pages of connections, calendars, model profiles, skills and MCP servers share."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.text import capfirst
from django.views.decorators.http import require_POST

from nodepilot.core.admin.pages import View, actor_of, render_page, way_back
from nodepilot.core.models import User
from nodepilot.core.roles import require


def render_in_section(
    request: HttpRequest, model: type[Model], template: str, title: str, **context: Any
) -> HttpResponse:
    """With a trail that leads back to the model's list."""
    section = {"name": capfirst(model._meta.verbose_name_plural), "url": _url(model, "changelist")}
    return render_page(request, f"admin/workflows/{template}.html", title, section=section, **context)


def delete_view(
    find: Callable[[HttpRequest, UUID], Model],
    verb: Callable[[User, Any], None],
    consequence: str | Callable[[Any], str],
) -> View:
    def delete(request: HttpRequest, pk: UUID) -> HttpResponse:
        actor, subject = actor_of(request), find(request, pk)
        model, meta = type(subject), subject._meta
        require(actor, f"workflows.delete_{meta.model_name}", f"delete {meta.verbose_name_plural}")
        if request.method != "POST":
            context = {
                "kind": meta.verbose_name,
                "consequence": consequence(subject) if callable(consequence) else consequence,
                "back": way_back(subject, "Delete"),
            }
            return render_in_section(request, model, "resource/delete", f"Delete '{subject}'?", **context)
        verb(actor, subject)
        messages.success(request, f"Deleted '{subject}'.")
        return redirect(_url(model, "changelist"))

    return delete


def switch_view(
    find: Callable[[HttpRequest, UUID], Model], verb: Callable[..., None], *, enabled: bool
) -> View:
    @require_POST
    def switch(request: HttpRequest, pk: UUID) -> HttpResponse:
        subject = find(request, pk)
        verb(actor_of(request), subject, enabled=enabled)
        return redirect(_url(type(subject), "change", pk))

    return switch


def _url(model: type[Model], page: str, *arguments: UUID) -> str:
    return reverse(f"admin:workflows_{model._meta.model_name}_{page}", args=arguments)
