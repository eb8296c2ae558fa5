"""The base of admin pages that change things only through verbs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, wraps
from typing import Any, TypeVar, cast
from uuid import UUID

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Model, Q, QuerySet
from django.forms import BaseForm
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.utils.text import capfirst

from nodepilot.core.admin.stale import held, refuse_if_stale
from nodepilot.core.errors import Forbidden, NotFound, Refusal
from nodepilot.core.models import User

M = TypeVar("M", bound=Model)
View = Callable[..., HttpResponse]


def actor_of(request: HttpRequest) -> User:
    """The admin lets nobody in who has not signed in."""
    assert isinstance(request.user, User)
    return request.user


def render_page(
    request: HttpRequest, template: str | list[str], title: str, **context: Any
) -> TemplateResponse:
    return TemplateResponse(
        request, template, {**admin.site.each_context(request), "title": title, **context}
    )


def way_back(subject: Model, here: str = "Edit") -> dict[str, str]:
    """For a form's trail and its Cancel. Take it before the form has changed the subject's name."""
    pages = f"admin:{subject._meta.app_label}_{subject._meta.model_name}"
    if subject._state.adding:
        return {"url": reverse(f"{pages}_changelist")}
    return {"url": reverse(f"{pages}_change", args=[subject.pk]), "name": str(subject), "here": here}


def posted(request: HttpRequest) -> Any:
    """The data to bind a form to. An empty POST is still a submission."""
    return request.POST if request.method == "POST" else None


def _closes_the_page(refusal: Refusal) -> bool:
    """A refusal with a code of its own is about what was asked, such as a machine that a draft uses."""
    return refusal.code == Forbidden.code


@contextmanager
def refusal_as_message(request: HttpRequest) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if _closes_the_page(refusal):
            raise
        messages.error(request, str(refusal))


@contextmanager
def refusal_as_form_error(form: BaseForm, *, even_forbidden: bool = False) -> Iterator[None]:
    """`even_forbidden` is for a view that has checked the right to the form itself."""
    try:
        yield
    except Refusal as refusal:
        if _closes_the_page(refusal) and not even_forbidden:
            raise
        if (name := refusal.extras.get("field")) in form.fields:
            form.add_error(name, capfirst(str(refusal).removeprefix(f"{name}: ")))
        else:
            form.add_error(None, str(refusal))


class ConditionFilter(admin.SimpleListFilter):
    """A list filter whose values stand for conditions. Any other value is an error."""

    options: dict[str, tuple[str, Q]] = {}
    """The label and the condition for each value."""

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, label) for value, (label, _) in self.options.items()]

    def has_output(self) -> bool:
        # Django drops a filter without choices, and would then list every row.
        return bool(self.lookup_choices or self.value())

    def condition(self, value: str) -> Q:
        return self.options[value][1]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        try:
            return queryset.filter(self.condition(value)) if (value := self.value()) else queryset
        except (KeyError, ValueError) as error:
            raise IncorrectLookupParameters(error) from None


class ListAdmin(admin.ModelAdmin[M]):
    """Django's list page in our frame."""

    change_list_template = "admin/stock_list.html"
    show_facets = admin.ShowFacets.NEVER
    list_title = ""

    def get_action_choices(self, request: HttpRequest, default_choices: Any = None) -> Any:
        return super().get_action_choices(request, default_choices or [("", "Choose…")])

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        title = self.list_title or capfirst(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"title": title, **(extra_context or {})})

    def change_view(self, request: HttpRequest, object_id: str, *more: Any, **options: Any) -> HttpResponse:
        row = self.get_object(request, unquote(object_id)) if request.method == "POST" else None
        with held(request, row or self.model()):
            return super().change_view(request, object_id, *more, **options)

    def get_form(
        self, request: HttpRequest, obj: M | None = None, change: bool = False, **options: Any
    ) -> Any:
        stock: Any = super().get_form(request, obj, change=change, **options)

        class Checked(stock):  # type: ignore[misc]
            def __init__(self, *arguments: Any, **named: Any) -> None:
                super().__init__(*arguments, **named)
                refuse_if_stale(self)

        return Checked if obj and stock.base_fields else stock


class VerbAdmin(ListAdmin[M]):
    """Django's list page, without the stock pages and actions that save or delete a model directly."""

    change_list_template = "admin/list.html"

    def pages(self) -> list[URLPattern]:
        """The pages beside the list, each made with `route`."""
        return []

    def route(self, pattern: str, view: View, name: str) -> URLPattern:
        @wraps(view)
        def guarded(request: HttpRequest, **arguments: Any) -> HttpResponse:
            try:
                return view(request, **arguments)
            except Forbidden as refusal:
                raise PermissionDenied(str(refusal)) from None
            except NotFound:
                raise Http404 from None

        return path(pattern, self.admin_site.admin_view(guarded), name=self._url_name(name))

    def object_routes(self, view: View) -> list[URLPattern]:
        """An object's own page, at both addresses that Django gives it."""

        def shortcut(request: HttpRequest, pk: UUID) -> HttpResponse:
            return redirect(f"admin:{self._url_name('change')}", pk)

        return [
            self.route("<uuid:pk>/change/", view, "change"),
            self.route("<uuid:pk>/", shortcut, "shortcut"),
        ]

    def get_urls(self) -> list[URLPattern]:
        return [self.route("", self.changelist_view, "changelist"), *self.pages()]

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        actions = super().get_actions(request)
        return {name: action for name, action in actions.items() if name != "delete_selected"}

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django would filter on any column named in the address, those that we never show included.
        return any(lookup == getattr(each, "parameter_name", each) for each in self.list_filter)

    def _url_name(self, name: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{name}"


class ReadOnlyAdmin(VerbAdmin[M]):
    """For rows that only the system writes."""

    list_display_links = None

    def has_add_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission


class BoundedPaginator(Paginator[Any]):
    """For tables too large to count. It pages through the first rows only; filters reach the others."""

    most = 10_000

    @cached_property
    def count(self) -> int:
        return cast(QuerySet[Any], self.object_list).order_by().values("pk")[: self.most].count()

    @property
    def is_cut(self) -> bool:
        return self.count == self.most
