"""Skills: upload a package, look into it, and switch it on and off."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern

from nodepilot.core.admin.display import enabled_badge, moment, time_column
from nodepilot.core.admin.pages import actor_of, posted, refusal_as_form_error, way_back
from workflows.admin.access import rights_of
from workflows.definition.problems import shorten
from workflows.models.skill import Skill
from workflows.resources.admin import ResourceAdmin
from workflows.resources.skills.package import decode_text, read_package, require_small
from workflows.resources.skills.verbs import upload_skill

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


def _shown(path: str, content: bytes) -> dict[str, object]:
    text = decode_text(content)
    return {
        "path": path,
        "size": len(content),
        "text": text and text[:_SHOWN_CHARACTERS],
        "is_cut": len(text or "") > _SHOWN_CHARACTERS,
    }


class SkillAdmin(ResourceAdmin[Skill]):
    list_display = ("name", "version", "state", "purpose", "uploaded")
    search_fields = ("name", "description")
    has_edit_page = False
    introduction = (
        "A skill is a ZIP with instructions in SKILL.md, and with files and scripts that an agent may use."
    )
    if_deleted = "Agents that use this version will fail. Other versions stay."

    def pages(self) -> list[URLPattern]:
        return [*super().pages(), *self.switches()]

    def page_context(self, request: HttpRequest, resource: Skill) -> dict[str, Any]:
        files = read_package(bytes(resource.package)).files
        return {
            "files": [_shown(path, content) for path, content in files.items()],
            "state": self.state(resource),
            "uploaded": moment(resource.created_at),
        }

    def edit(self, request: HttpRequest, pk: UUID | None = None) -> HttpResponse:
        """Only ever an upload, since a version never changes."""
        rights_of(request).require_to("add", Skill)
        form = UploadForm(posted(request), request.FILES or None)
        if form.is_valid():
            with refusal_as_form_error(form):
                require_small((file := form.cleaned_data["package"]).size)
                skill = upload_skill(actor_of(request), form.cleaned_data["version"], file.read())
                messages.success(request, f"Uploaded '{skill}'.")
                return redirect(self.url("change", skill.pk))
        return self.render(
            request, "form", "Upload a skill", form=form, button="Upload", back=way_back(Skill())
        )

    def state(self, skill: Skill) -> str:
        return enabled_badge(skill.is_enabled)

    @admin.display(description="description")
    def purpose(self, skill: Skill) -> str:
        return shorten(skill.description)

    uploaded = time_column("created_at", "uploaded", sortable=True)
