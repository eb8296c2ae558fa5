"""Skills: upload a package, look into it, and switch it on and off."""

from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern
from django.views.decorators.http import require_safe

from nodepilot.core.admin.display import enabled_badge, moment
from nodepilot.core.admin.pages import VerbAdmin, actor_of, posted, refusal_as_form_error, way_back
from nodepilot.core.roles import require
from workflows.definition.problems import shorten
from workflows.models.skill import Skill
from workflows.resources.admin import delete_view, render_in_section, switch_view
from workflows.resources.skills.package import decode_text, read_package, require_small
from workflows.resources.skills.verbs import delete_skill, switch_skill, upload_skill, visible_skills

_PAGE = "admin:workflows_skill_change"
_SHOWN_CHARACTERS = 20_000


class UploadForm(forms.Form):
    package = forms.FileField(
        widget=forms.FileInput({"accept": ".zip"}),
        help_text="A ZIP of at most 10 MB and 200 files. Its SKILL.md names and describes it.",
    )
    version = forms.CharField(
        max_length=64,
        widget=forms.TextInput({"class": "short"}),
        help_text="Such as 1.0. A version never changes once it is uploaded.",
    )


def _find(request: HttpRequest, pk: UUID) -> Skill:
    return get_object_or_404(visible_skills(actor_of(request)), pk=pk)


@require_safe
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    skill = _find(request, pk)
    files = [_shown(path, content) for path, content in read_package(bytes(skill.package)).files.items()]
    facts = {"state": enabled_badge(skill.is_enabled), "uploaded": moment(skill.created_at)}
    return render_in_section(request, Skill, "skill/page", str(skill), skill=skill, files=files, **facts)


def _shown(path: str, content: bytes) -> dict[str, object]:
    text = decode_text(content)
    return {
        "path": path,
        "size": len(content),
        "text": text and text[:_SHOWN_CHARACTERS],
        "is_cut": len(text or "") > _SHOWN_CHARACTERS,
    }


def add(request: HttpRequest) -> HttpResponse:
    require(actor_of(request), "workflows.add_skill", "upload skills")
    form = UploadForm(posted(request), request.FILES or None)
    if form.is_valid():
        with refusal_as_form_error(form):
            require_small((file := form.cleaned_data["package"]).size)
            skill = upload_skill(actor_of(request), form.cleaned_data["version"], file.read())
            messages.success(request, f"Uploaded '{skill}'.")
            return redirect(_PAGE, skill.pk)
    context = {"form": form, "button": "Upload", "back": way_back(Skill())}
    return render_in_section(request, Skill, "resource/form", "Upload a skill", **context)


@admin.register(Skill)
class SkillAdmin(VerbAdmin[Skill]):
    change_list_template = "admin/workflows/skill/list.html"
    list_display = ("name", "version", "state", "purpose", "uploaded")
    search_fields = ("name", "description")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Skill]:
        return visible_skills(actor_of(request)).defer("instructions")

    def pages(self) -> list[URLPattern]:
        consequence = "Agents that use this version will fail. Other versions stay."
        return [
            self.route("add/", add, "add"),
            *self.object_routes(show),
            self.route("<uuid:pk>/enable/", switch_view(_find, switch_skill, enabled=True), "enable"),
            self.route("<uuid:pk>/disable/", switch_view(_find, switch_skill, enabled=False), "disable"),
            self.route("<uuid:pk>/delete/", delete_view(_find, delete_skill, consequence), "delete"),
        ]

    @admin.display
    def state(self, skill: Skill) -> str:
        return enabled_badge(skill.is_enabled)

    @admin.display(description="description")
    def purpose(self, skill: Skill) -> str:
        return shorten(skill.description)

    @admin.display(ordering="created_at")
    def uploaded(self, skill: Skill) -> str:
        return moment(skill.created_at)
