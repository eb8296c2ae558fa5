"""The admin pages that every kind of resource has: list, page, add, edit, delete and grants."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import Model, QuerySet
from django.forms import modelform_factory
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, reverse
from django.utils.module_loading import import_string
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from nodepilot.core.admin.fields import ask_again, forget_and_ask_again
from nodepilot.core.admin.navigation import AREAS
from nodepilot.core.admin.pages import (
    View,
    actor_of,
    posted,
    refusal_as_form_error,
    refusal_as_message,
    render_page,
    way_back,
)
from nodepilot.core.admin.stale import held, refuse_if_stale
from workflows.admin.access import PageRights, RightsAdmin, rights_of
from workflows.admin.grants import grant_view, grants_section
from workflows.dependencies.admin import asking_to_confirm, is_confirmed, used_by_section
from workflows.dependencies.guard import keeping_meanings
from workflows.resources.registry import all_kinds, kind_of
from workflows.resources.verbs import delete_resource, require_may_save, switch_resource
from workflows.rights import Rights

M = TypeVar("M", bound=Model)


def password_field(*, strip: bool = False, **options: Any) -> forms.CharField:
    return forms.CharField(
        strip=strip, widget=forms.PasswordInput({"autocomplete": "new-password"}), **options
    )


class ResourceForm(forms.ModelForm[M]):
    """Has a field for each of the kind's secrets and, once an optional one is stored, a box to remove it.

    A secret goes in and never comes out.
    """

    secret_words: Mapping[str, str] = {}
    """What a secret is called in sentences and in `remove_WORD`, if not by its name."""

    def __init__(self, data: Any, rights: Rights, instance: M) -> None:
        super().__init__(data, instance=instance)
        self.rights, self.kind = rights, kind_of(type(instance))
        self._words = {name: self.secret_words.get(name, name) for name in self.kind.secrets}
        for name, column in self.kind.secrets.items():
            word = self._words[name]
            field = self.fields.setdefault(name, password_field(required=not column.blank))
            if not getattr(instance, column.name):
                self.fields.pop(f"remove_{word}", None)
                continue
            field.required = False
            field.help_text = self.help_when_stored(field, word.replace("_", " "))
            if column.blank:
                self.fields.setdefault(f"remove_{word}", forms.BooleanField(required=False))

    def help_when_stored(self, field: forms.Field, word: str) -> str:
        return f"The {word} is never shown. Leave this blank to keep it."

    def entered_secrets(self) -> dict[str, Any]:
        """As verbs take them: None keeps one, and an empty value removes it."""
        given = self.cleaned_data
        return {
            name: given[name] if given[name] or given.get(f"remove_{word}") else None
            for name, word in self._words.items()
        }

    def unshown(self) -> dict[str, object]:
        """What an older form must not replace unnoticed, although no field shows it."""
        return {
            f"What is stored as the {word.replace('_', ' ')} was changed.": getattr(
                self.instance, self.kind.secrets[name].name
            )
            for name, word in self._words.items()
        }

    def submit(self) -> None:
        """Calls the verb."""
        self.kind.save(self.rights.user, self.instance, **self.entered_secrets())

    def changes_nothing(self) -> bool:
        """For a kind where saving has a price."""
        return False

    def forget_secrets(self) -> None:
        """Before a refused form is shown again."""
        for name, word in self._words.items():
            is_hidden = isinstance(self.fields[name].widget, forms.PasswordInput)
            (ask_again if is_hidden else forget_and_ask_again)(self, name, word.replace("_", " "))


class ResourceAdmin(RightsAdmin[M]):
    """A template in admin/APP/MODEL/ replaces the one of its name in admin/workflows/resource/ or admin/."""

    list_display: Any = ("name",)
    form_class: type[ResourceForm[M]] | None = None
    """Without one, the form has the model's own editable columns, and its secrets."""
    has_edit_page = True

    introduction = ""
    """For the empty list."""
    if_deleted = "Steps that use it will fail."
    saved_message = "Saved the {noun} '{name}'."
    deleted_message = "Deleted '{name}'."

    def __init__(self, model: type[M], admin_site: admin.AdminSite) -> None:
        super().__init__(model, admin_site)
        self.kind = kind_of(model)
        self.change_list_template = self._templates("list")  # type: ignore[assignment, misc]

    def is_open_to(self, rights: PageRights) -> bool:
        return rights.sees_any(self.model)

    def get_queryset(self, request: HttpRequest) -> QuerySet[M]:
        return rights_of(request).readable(self.model)

    def find(self, request: HttpRequest, pk: UUID) -> M:
        return get_object_or_404(rights_of(request).readable(self.model), pk=pk)

    def url(self, page: str, *arguments: Any) -> str:
        return reverse(f"admin:{self._url_name(page)}", args=arguments)

    def pages(self) -> list[URLPattern]:
        edit = sensitive_post_parameters()(self.edit)
        pages = [
            self.route("add/", edit, "add"),
            *self.object_routes(self.own_page()),
            self.route("<uuid:pk>/delete/", self.delete, "delete"),
        ]
        if self.has_edit_page:
            pages.append(self.route("<uuid:pk>/edit/", edit, "edit"))
        if self.kind.is_grantable:
            pages.append(self.route("<uuid:pk>/grant/", grant_view(self.find), "grant"))
        return pages

    def own_page(self) -> View:
        return require_safe(self.show)

    def button(self, name: str, press: Callable[[HttpRequest, M], None]) -> URLPattern:
        """The address that a button on a resource's page posts to. It leads back to that page."""

        @require_POST
        def view(request: HttpRequest, pk: UUID) -> HttpResponse:
            resource = self.find(request, pk)
            with refusal_as_message(request):
                press(request, resource)
            return redirect(self.url("change", pk))

        return self.route(f"<uuid:pk>/{name}/", view, name)

    def switches(self) -> list[URLPattern]:
        return [
            self.button("enable", lambda request, row: switch_resource(actor_of(request), row, enabled=True)),
            self.button(
                "disable", lambda request, row: switch_resource(actor_of(request), row, enabled=False)
            ),
        ]

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        own = {"kind": self.kind, "add_url": self.url("add"), "introduction": self.introduction}
        return super().changelist_view(request, own | (extra_context or {}))

    def show(self, request: HttpRequest, pk: UUID) -> HttpResponse:
        resource, rights = self.find(request, pk), rights_of(request)
        context = {
            "resource": resource,
            "edit_url": self.has_edit_page and rights.may("change", self.model) and self.url("edit", pk),
            "delete_url": rights.may("delete", self.model) and self.url("delete", pk),
            "grants": self.kind.is_grantable and grants_section(request, resource),
            "used_by": used_by_section(request, resource),
        }
        return self.render(request, "page", str(resource), **context | self.page_context(request, resource))

    def page_context(self, request: HttpRequest, resource: M) -> dict[str, Any]:
        return {
            "facts": [(each.verbose_name, each.value_from_object(resource)) for each in self.kind.columns]
        }

    def edit(self, request: HttpRequest, pk: UUID | None = None) -> HttpResponse:
        resource = self.find(request, pk) if pk else self.model()
        require_may_save(actor_of(request), resource)
        title = f"Edit '{resource}'" if pk else f"Add {self.kind.a_noun}"
        return self.form_page(request, resource, title, back=way_back(resource))

    def form_page(self, request: HttpRequest, resource: M, title: str, **context: Any) -> HttpResponse:
        with held(request, resource):
            form = self._form_class()(posted(request), rights_of(request), resource)
            refuse_if_stale(form, form.unshown())
            if form.is_valid():
                if form.changes_nothing():
                    messages.info(request, "Nothing was changed.")
                    return redirect(self.url_after_saving(resource))
                # A change can take further rights, such as to use the credentials that follow a machine.
                with refusal_as_form_error(form, even_forbidden=True), asking_to_confirm(form):
                    with keeping_meanings(actor_of(request), resource, force=is_confirmed(request)):
                        form.submit()
                    messages.success(request, self.saved_message.format(noun=self.kind.noun, name=resource))
                    return redirect(self.url_after_saving(resource))
        if form.is_bound:
            form.forget_secrets()
        return self.render(request, "form", title, form=form, **context)

    def url_after_saving(self, resource: M) -> str:
        return self.url("change", resource.pk)

    def delete(self, request: HttpRequest, pk: UUID) -> HttpResponse:
        resource = self.find(request, pk)
        rights_of(request).require_to("delete", self.model)
        if request.method != "POST":
            context = {
                "noun": self.kind.noun,
                "consequence": self.if_deleted,
                "back": way_back(resource, "Delete"),
                "used_by": used_by_section(request, resource, deleting=True),
            }
            context |= self.delete_context(request, resource)
            return self.render(request, "delete", f"Delete '{resource}'?", **context)
        with refusal_as_message(request):
            delete_resource(actor_of(request), resource, force=is_confirmed(request))
            messages.success(request, self.deleted_message.format(noun=self.kind.noun, name=resource))
            return redirect(self.url("changelist"))
        return redirect(self.url("change", pk))

    def delete_context(self, request: HttpRequest, resource: M) -> dict[str, Any]:
        return {}

    def render(self, request: HttpRequest, template: str, title: str, **context: Any) -> HttpResponse:
        return render_page(request, self._templates(template), title, **context)

    def _templates(self, name: str) -> list[str]:
        own = f"admin/{self.opts.app_label}/{self.opts.model_name}"
        return [f"{folder}/{name}.html" for folder in (own, "admin/workflows/resource", "admin")]

    def _form_class(self) -> Any:
        columns = [column.name for column in self.kind.columns]
        return self.form_class or modelform_factory(self.model, ResourceForm, columns)


def register_pages() -> None:
    for kind in all_kinds():
        admin.site.register(kind.model, import_string(kind.admin))
        AREAS.setdefault(kind.area, []).append(kind.model._meta.label)
