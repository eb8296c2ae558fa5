"""Folders as one user sees them: those above a granted one keep their names to themselves."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django import forms
from django.urls import reverse

from workflows.models import Folder, Workflow
from workflows.models.folder import ROOT_FOLDER_ID
from workflows.rights import Level, Rights


def folder_url(folder_id: UUID) -> str:
    return reverse("admin:workflows_folder_change", args=[folder_id])


def visible_lineage(rights: Rights, folder_id: UUID | None) -> list[Folder]:
    """From the top down to the folder itself. Empty if the user may not see it."""
    return [folder for folder in reversed(rights.tree.lineage(folder_id)) if rights.level(folder)]


def shown_path(rights: Rights, folder_id: UUID | None) -> str:
    lineage = visible_lineage(rights, folder_id)
    below_root = [folder for folder in lineage if folder.pk != ROOT_FOLDER_ID]
    return " / ".join(folder.name for folder in below_root or lineage)


def name_with_folder(rights: Rights, workflow: Workflow) -> str:
    """For a list to choose from, since names are not unique."""
    path = "" if workflow.folder_id == ROOT_FOLDER_ID else shown_path(rights, workflow.folder_id)
    return f"{workflow.name} (in {path})" if path else workflow.name


def in_tree_order(rights: Rights, level: Level = Level.VIEW) -> list[Folder]:
    def place(folder: Folder) -> list[tuple[str, UUID]]:
        return [(each.name.casefold(), each.pk) for each in visible_lineage(rights, folder.pk)]

    return sorted((each for each in rights.tree.folders.values() if rights.level(each) >= level), key=place)


class FolderField(forms.ChoiceField):
    """A choice among the folders that the user may add to."""

    def __init__(
        self, rights: Rights, *, without: Iterable[UUID] = (), current: UUID | None = None, **options: Any
    ) -> None:
        """Staying in the `current` folder takes no right on it."""
        left_out = set(without)
        offered = [each.pk for each in in_tree_order(rights, Level.EDIT) if each.pk not in left_out]
        if current and current not in offered:
            offered.insert(0, current)
        self._folders = {str(pk): rights.tree.folders[pk] for pk in offered}
        choices = [(str(pk), shown_path(rights, pk) or "Where it is now") for pk in offered]
        super().__init__(choices=choices, **options)

    def clean(self, value: Any) -> Folder | None:
        return self._folders.get(super().clean(value))
