"""Global variables. A secret goes in and never comes out."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.views.decorators.debug import sensitive_post_parameters

from nodepilot.core.admin.display import badge, time_column
from nodepilot.core.admin.fields import LinesField, forget_and_ask_again
from nodepilot.core.admin.pages import View
from workflows.admin.access import rights_of
from workflows.admin.grants import grants_section
from workflows.definition.problems import shorten
from workflows.dependencies.admin import used_by_section
from workflows.models import GlobalVariable
from workflows.resources.admin import ResourceAdmin, ResourceForm
from workflows.rights import Rights


class GlobalVariableForm(ResourceForm[GlobalVariable]):
    value = LinesField(required=False, code=True, strip=False)
    description = LinesField(required=False, rows=2)

    class Meta:
        model = GlobalVariable
        fields = ("name", "is_secret", "value", "description")

    def __init__(self, data: Any, rights: Rights, instance: GlobalVariable) -> None:
        self._has_secret = instance.is_secret
        super().__init__(data, rights, instance)
        self._typed_secret = bool(self.data.get("is_secret") and self.data.get("value"))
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

    def unshown(self) -> dict[str, object]:
        return {"The secret was changed.": self.instance.stored_value if self._has_secret else ""}

    def submit(self) -> None:
        self.kind.save(self.rights.user, self.instance, value=self.cleaned_data["value"])

    def forget_secrets(self) -> None:
        if self._typed_secret or self.cleaned_data["is_secret"]:
            forget_and_ask_again(self, "value", "secret")
        if self._typed_secret:
            # Even if somebody has made it plain meanwhile: what is entered again is a secret.
            self.data = {**dict(self.data.items()), "is_secret": "on"}


class GlobalVariableAdmin(ResourceAdmin[GlobalVariable]):
    """A variable's own page is its form, which is disabled for those who may only read it."""

    list_display = ("name", "value", "purpose", "changed")
    search_fields = ("name", "description")
    form_class = GlobalVariableForm
    has_edit_page = False
    if_deleted = "Steps that read it will fail."
    saved_message = "Saved. Steps read it as {{{{globals.{name}}}}}."

    def own_page(self) -> View:
        return sensitive_post_parameters("value")(self.show)

    def show(self, request: HttpRequest, pk: UUID) -> HttpResponse:
        variable, rights = self.find(request, pk), rights_of(request)
        if request.method == "POST":
            rights.require_to("change", GlobalVariable)
        context = {
            "stored_pk": pk,
            "is_locked": not rights.may("change", GlobalVariable),
            "grants": grants_section(request, variable),
            "used_by": used_by_section(request, variable),
        }
        return self.form_page(request, variable, variable.name, **context)

    def url_after_saving(self, resource: GlobalVariable) -> str:
        return self.url("changelist")

    def delete_context(self, request: HttpRequest, resource: GlobalVariable) -> dict[str, Any]:
        return {"noun": "variable"}

    def value(self, variable: GlobalVariable) -> str:
        return badge("Secret", "note") if variable.is_secret else shorten(variable.stored_value, 80)

    @admin.display(description="description")
    def purpose(self, variable: GlobalVariable) -> str:
        return shorten(variable.description)

    changed = time_column("updated_at", "changed", sortable=True)
