"""The signed-in user's rights, read once for all parts of a page."""

from functools import cached_property
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from nodepilot.core.admin.pages import VerbAdmin, actor_of
from nodepilot.core.errors import Forbidden
from nodepilot.core.models import User
from workflows.models import Folder, Workflow
from workflows.models.folder import ROOT_FOLDER_ID
from workflows.rights import Level, Rights

M = TypeVar("M", bound=Model)


class PageRights(Rights):
    """Adds the questions that decide which sections, columns and buttons there are."""

    def __init__(self, user: User) -> None:
        super().__init__(user)
        self._held_anywhere: dict[Level, bool] = {}
        self._seen: dict[type[Model], bool] = {}

    def holds_anywhere(self, level: Level) -> bool:
        if level not in self._held_anywhere:
            self._held_anywhere[level] = self.folders(level).exists() or self.workflows(level).exists()
        return self._held_anywhere[level]

    def sees_any(self, model: type[Model]) -> bool:
        if model not in self._seen:
            self._seen[model] = self.may("view", model) or self.visible(model).exists()
        return self._seen[model]

    @cached_property
    def sees_folders(self) -> bool:
        return self.folders().exists()

    @cached_property
    def sees_all_workflows(self) -> bool:
        return self.level_at(ROOT_FOLDER_ID) >= Level.VIEW

    @cached_property
    def may_add(self) -> bool:
        """Workflows or folders, in at least one folder."""
        return self.folders(Level.EDIT).exists()

    def require_may_add(self, doing: str) -> None:
        if not self.may_add:
            raise Forbidden(f"You are not allowed to {doing}.")


def rights_of(request: HttpRequest) -> PageRights:
    if "page_rights" not in vars(request):
        vars(request)["page_rights"] = PageRights(actor_of(request))
    rights: PageRights = vars(request)["page_rights"]
    return rights


def visible_workflow(request: HttpRequest, pk: UUID, level: Level = Level.VIEW, doing: str = "") -> Workflow:
    workflow = get_object_or_404(Workflow, pk=pk)
    rights_of(request).require(level, workflow, doing)
    return workflow


def visible_folder(request: HttpRequest, pk: UUID, level: Level = Level.VIEW, doing: str = "") -> Folder:
    folder = get_object_or_404(Folder, pk=pk)
    rights_of(request).require(level, folder, doing)
    return folder


class RightsAdmin(VerbAdmin[M]):
    """A section that a single grant opens, where Django would ask for a permission on the whole model."""

    def is_open_to(self, rights: PageRights) -> bool:
        return rights.holds_anywhere(Level.VIEW)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # The sign-in page asks too.
        return request.user.is_authenticated and self.is_open_to(rights_of(request))

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)
