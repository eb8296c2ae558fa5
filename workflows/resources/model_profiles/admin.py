"""Model profiles. A key goes in and never comes out."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from executions.agents.llm import environment_endpoint
from executions.agents.profile_check import try_profile
from nodepilot.core.admin.display import badge, span
from nodepilot.core.admin.fields import ask_again
from nodepilot.core.admin.pages import (
    VerbAdmin,
    actor_of,
    posted,
    refusal_as_form_error,
    refusal_as_message,
    way_back,
)
from nodepilot.core.roles import require
from workflows.models.model_profile import ModelProfile
from workflows.resources.admin import delete_view, render_in_section, switch_view
from workflows.resources.model_profiles import verbs

_PAGE = "admin:workflows_modelprofile_change"


class ProfileForm(forms.ModelForm[ModelProfile]):
    api_key = forms.CharField(
        label="API key",
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Local servers usually need none.",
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

    def __init__(self, data: Any, profile: ModelProfile) -> None:
        super().__init__(data, instance=profile)
        if profile.sealed_api_key:
            self.fields["api_key"].help_text = "The key is never shown. Leave this blank to keep it."
        else:
            del self.fields["remove_key"]

    def key(self) -> str | None:
        return self.cleaned_data["api_key"] or ("" if self.cleaned_data.get("remove_key") else None)


def _find(request: HttpRequest, pk: UUID) -> ModelProfile:
    return get_object_or_404(verbs.visible_profiles(actor_of(request)), pk=pk)


def _state(profile: ModelProfile) -> str:
    if not profile.is_enabled:
        return badge("Active, switched off", "stopped") if profile.is_active else badge("Switched off", "off")
    return badge("Active", "good") if profile.is_active else badge("Not in use", "off")


@require_safe
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    profile = _find(request, pk)
    return render_in_section(
        request, ModelProfile, "modelprofile/page", profile.name, profile=profile, state=_state(profile)
    )


@sensitive_post_parameters("api_key")
def add(request: HttpRequest) -> HttpResponse:
    require(actor_of(request), "workflows.add_modelprofile", "add model profiles")
    return _edit(request, ModelProfile(), "Add a model profile")


@sensitive_post_parameters("api_key")
def edit(request: HttpRequest, pk: UUID) -> HttpResponse:
    require(actor_of(request), "workflows.change_modelprofile", "change model profiles")
    profile = _find(request, pk)
    return _edit(request, profile, f"Edit '{profile}'")


def _edit(request: HttpRequest, profile: ModelProfile, title: str) -> HttpResponse:
    back = way_back(profile)
    form = ProfileForm(posted(request), profile)
    if form.is_valid():
        with refusal_as_form_error(form):
            verbs.save_profile(actor_of(request), profile, form.key())
            messages.success(request, f"Saved '{profile}'.")
            return redirect(_PAGE, profile.pk)
    ask_again(form, "api_key", "key")
    return render_in_section(request, ModelProfile, "resource/form", title, form=form, back=back)


@require_POST
def test(request: HttpRequest, pk: UUID) -> HttpResponse:
    result = try_profile(actor_of(request), _find(request, pk))
    if result.error:
        messages.warning(request, f"The test failed. {result.error}")
    else:
        messages.success(request, f"{result.model} answered in {span(result.duration)}: {result.answer}")
    return redirect(_PAGE, pk)


@require_POST
def activate(request: HttpRequest, pk: UUID) -> HttpResponse:
    with refusal_as_message(request):
        verbs.activate_profile(actor_of(request), _find(request, pk))
    return redirect(_PAGE, pk)


def _if_deleted(profile: ModelProfile) -> str:
    if not profile.is_active:
        return "It is not the active profile, so no AI step is affected."
    if fallback := environment_endpoint():
        return f"It is the active profile. AI steps will use '{fallback.model}' from the environment instead."
    return "It is the active profile. AI steps will fail until another is made active."


@admin.register(ModelProfile)
class ModelProfileAdmin(VerbAdmin[ModelProfile]):
    change_list_template = "admin/workflows/modelprofile/list.html"
    list_display = ("name", "state", "model", "base_url")

    def pages(self) -> list[URLPattern]:
        return [
            self.route("add/", add, "add"),
            *self.object_routes(show),
            self.route("<uuid:pk>/edit/", edit, "edit"),
            self.route("<uuid:pk>/test/", test, "test"),
            self.route("<uuid:pk>/activate/", activate, "activate"),
            self.route("<uuid:pk>/enable/", switch_view(_find, verbs.switch_profile, enabled=True), "enable"),
            self.route(
                "<uuid:pk>/disable/", switch_view(_find, verbs.switch_profile, enabled=False), "disable"
            ),
            self.route("<uuid:pk>/delete/", delete_view(_find, verbs.delete_profile, _if_deleted), "delete"),
        ]

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        fallback = environment_endpoint()
        active = ModelProfile.objects.filter(is_active=True).first()
        return super().changelist_view(request, {"active": active, "fallback": fallback and fallback.model})

    @admin.display
    def state(self, profile: ModelProfile) -> str:
        return _state(profile)
