"""Model profiles, and their test. A key goes in and never comes out."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern

from executions.agents.llm import environment_endpoint
from executions.agents.profile_check import try_profile
from nodepilot.core.admin.display import badge, span
from nodepilot.core.admin.pages import actor_of
from workflows.models.model_profile import ModelProfile
from workflows.resources.admin import ResourceAdmin, ResourceForm, password_field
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
        return [*super().pages(), *self.switches(), activate, self.button("test", _test)]

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        fallback = environment_endpoint()
        active = ModelProfile.objects.filter(is_active=True).first()
        return super().changelist_view(request, {"active": active, "fallback": fallback and fallback.model})

    def delete_context(self, request: HttpRequest, resource: ModelProfile) -> dict[str, Any]:
        return {"consequence": _if_deleted(resource)}

    def page_context(self, request: HttpRequest, resource: ModelProfile) -> dict[str, Any]:
        return {"state": self.state(resource)}

    def state(self, profile: ModelProfile) -> str:
        if profile.is_enabled:
            return badge("Active", "good") if profile.is_active else badge("Not in use", "off")
        return badge("Active, switched off", "stopped") if profile.is_active else badge("Switched off", "off")


def _test(request: HttpRequest, profile: ModelProfile) -> None:
    result = try_profile(actor_of(request), profile)
    if result.error:
        messages.warning(request, f"The test failed. {result.error}")
    else:
        messages.success(request, f"{result.model} answered in {span(result.duration)}: {result.answer}")


def _if_deleted(profile: ModelProfile) -> str:
    if not profile.is_active:
        return "It is not the active profile, so no AI step is affected."
    if fallback := environment_endpoint():
        return f"It is the active profile. AI steps will use '{fallback.model}' from the environment instead."
    return "It is the active profile. AI steps will fail until another is made active."
