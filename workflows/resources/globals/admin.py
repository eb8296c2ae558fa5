"""Global variables. A secret goes in and never comes out."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.views.decorators.debug import sensitive_post_parameters

from nodepilot.core.admin.display import badge, moment
from nodepilot.core.admin.fields import LinesField, forget_and_ask_again
from nodepilot.core.admin.pages import actor_of, posted, refusal_as_form_error, render_page
from nodepilot.core.roles import require
from workflows.admin.access import UsableAdmin, visible_usable
from workflows.admin.grants import grant_view, grants_section
from workflows.definition.problems import shorten
from workflows.models import GlobalVariable
from workflows.resources.globals.verbs import delete_global, save_global

_LIST = "admin:workflows_globalvariable_changelist"


class GlobalVariableForm(forms.ModelForm[GlobalVariable]):
    value = LinesField(required=False, code=True, strip=False)
    description = LinesField(required=False, rows=2)

    class Meta:
        model = GlobalVariable
        fields = ("name", "is_secret", "value", "description")

    def __init__(self, data: Any, instance: GlobalVariable) -> None:
        self._has_secret = instance.is_secret
        super().__init__(data, instance=instance)
        if self._has_secret:
            self.fields["value"].help_text = "The secret is never shown. Leave this blank to keep it."
        else:
            self.initial["value"] = instance.stored_value

    def clean_value(self) -> str | None:
        """None keeps the stored secret."""
        value: str = self.cleaned_data["value"]
        if value:
            return value
        if self.cleaned_data["is_secret"] and not self._has_secret:
            raise forms.ValidationError("Enter the secret.")
        return None if self._has_secret else ""

    def forget_secret(self) -> None:
        if self.cleaned_data["is_secret"]:
            forget_and_ask_again(self, "value", "secret")


def _find(request: HttpRequest, pk: UUID) -> GlobalVariable:
    return visible_usable(request, GlobalVariable, pk)


@sensitive_post_parameters("value")
def add(request: HttpRequest) -> HttpResponse:
    require(actor_of(request), "workflows.add_globalvariable", "add global variables")
    return _edit(request, GlobalVariable(), "Add a global variable", may_save=True)


@sensitive_post_parameters("value")
def change(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, variable = actor_of(request), _find(request, pk)
    may_save = actor.has_perm("workflows.change_globalvariable")
    if request.method == "POST":
        require(actor, "workflows.change_globalvariable", "change global variables")
    return _edit(request, variable, variable.name, may_save=may_save)


def _edit(request: HttpRequest, variable: GlobalVariable, title: str, *, may_save: bool) -> HttpResponse:
    stored_pk = None if variable._state.adding else variable.pk
    grants = grants_section(request, variable) if stored_pk else None
    form = GlobalVariableForm(posted(request), variable)
    if form.is_valid():
        with refusal_as_form_error(form):
            save_global(actor_of(request), variable, form.cleaned_data["value"])
            messages.success(request, f"Saved. Steps read it as {{{{globals.{variable.name}}}}}.")
            return redirect(_LIST)
    if form.is_bound:
        form.forget_secret()
    template = "admin/workflows/globalvariable/form.html"
    return render_page(
        request, template, title, form=form, stored_pk=stored_pk, may_save=may_save, grants=grants
    )


def delete(request: HttpRequest, pk: UUID) -> HttpResponse:
    actor, variable = actor_of(request), _find(request, pk)
    require(actor, "workflows.delete_globalvariable", "delete global variables")
    if request.method != "POST":
        template = "admin/workflows/globalvariable/delete.html"
        return render_page(request, template, f"Delete '{variable.name}'?", variable=variable)
    delete_global(actor, variable)
    messages.success(request, f"Deleted '{variable.name}'.")
    return redirect(_LIST)


@admin.register(GlobalVariable)
class GlobalVariableAdmin(UsableAdmin):
    change_list_template = "admin/workflows/globalvariable/list.html"
    list_display = ("name", "value", "purpose", "changed")
    search_fields = ("name", "description")

    def pages(self) -> list[URLPattern]:
        return [
            self.route("add/", add, "add"),
            *self.object_routes(change),
            self.route("<uuid:pk>/delete/", delete, "delete"),
            self.route("<uuid:pk>/grant/", grant_view(_find), "grant"),
        ]

    @admin.display
    def value(self, variable: GlobalVariable) -> str:
        return badge("Secret", "note") if variable.is_secret else shorten(variable.stored_value, 80)

    @admin.display(description="description")
    def purpose(self, variable: GlobalVariable) -> str:
        return shorten(variable.description)

    @admin.display(ordering="updated_at")
    def changed(self, variable: GlobalVariable) -> str:
        return moment(variable.updated_at)
