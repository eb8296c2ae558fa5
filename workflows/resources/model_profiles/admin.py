"""Model profiles. A key goes in and never comes out."""

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.urls import URLPattern

from nodepilot.core.admin.display import badge
from nodepilot.core.admin.pages import actor_of
from workflows.models.model_profile import ModelProfile
from workflows.resources.admin.forms import ResourceForm, password_field
from workflows.resources.admin.pages import ResourceAdmin
from workflows.resources.model_profiles import verbs


class ProfileForm(ResourceForm[ModelProfile]):
    secret_words = {"api_key": "key"}

    api_key = password_field(
        label="API key", required=False, strip=True, help_text="Local servers usually need none."
    )
    remove_key = forms.BooleanField(label="Remove the key", required=False)

    class Meta:
        model = ModelProfile
        fields = (
            *("name", "base_url", "model", "api_key", "remove_key"),
            *("max_tokens", "temperature", "timeout_seconds"),
        )
        # Or the browser offers the user's own sign-in.
        widgets = {"model": forms.TextInput({"autocomplete": "off"})}


class ModelProfileAdmin(ResourceAdmin[ModelProfile]):
    list_display = ("name", "state", "model", "base_url")
    form_class = ProfileForm
    introduction = (
        "A profile names a language model behind an OpenAI-compatible endpoint, hosted or local. "
        "The AI steps use the active one."
    )
    saved_message = "Saved '{name}'."

    def pages(self) -> list[URLPattern]:
        activate = self.button(
            "activate", lambda request, row: verbs.activate_profile(actor_of(request), row)
        )
        return [*super().pages(), *self.switches(), activate]

    def page_context(self, request: HttpRequest, resource: ModelProfile) -> dict[str, Any]:
        return {"state": self.state(resource)}

    @admin.display
    def state(self, profile: ModelProfile) -> str:
        if profile.is_enabled:
            return badge("Active", "good") if profile.is_active else badge("Not in use", "off")
        return badge("Active, switched off", "stopped") if profile.is_active else badge("Switched off", "off")
