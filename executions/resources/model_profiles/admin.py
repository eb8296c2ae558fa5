"""Testing a model profile, and what the environment offers when none is active."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern

from executions.agents.llm import environment_endpoint
from executions.agents.profile_check import try_profile
from nodepilot.core.admin.display import span
from nodepilot.core.admin.pages import actor_of
from workflows.models.model_profile import ModelProfile
from workflows.resources.model_profiles.admin import ModelProfileAdmin


class TestedProfileAdmin(ModelProfileAdmin):
    def pages(self) -> list[URLPattern]:
        return [*super().pages(), self.button("test", _test)]

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        fallback = environment_endpoint()
        active = ModelProfile.objects.filter(is_active=True).first()
        return super().changelist_view(request, {"active": active, "fallback": fallback and fallback.model})

    def delete_context(self, request: HttpRequest, resource: ModelProfile) -> dict[str, Any]:
        return {"consequence": _if_deleted(resource)}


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
