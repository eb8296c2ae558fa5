import uuid
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.db import models

from workflows.models.base import NamedModel

ROOT_FOLDER_ID = uuid.UUID(int=1)
MOST_FOLDER_LEVELS = 20


class Folder(NamedModel):
    """Groups workflows. A right granted on a folder holds for everything below it."""

    # Null for the root folder alone.
    parent = models.ForeignKey("self", models.PROTECT, null=True, related_name="children")

    class Meta:
        ordering = ["name"]
        default_permissions = ["view", "change"]
        permissions = [
            ("run_folder", "Can run what is in the folder"),
            ("manage_folder", "Can manage folder"),
        ]
        constraints = [models.UniqueConstraint(fields=["parent", "name"], name="one_folder_per_name")]


def create_root_folder(apps: Any = None, **_: Any) -> None:
    """Runs after each migration."""
    try:
        (apps.get_model("workflows", "Folder") if apps else Folder).objects.get_or_create(
            pk=ROOT_FOLDER_ID, defaults={"name": "All workflows"}
        )
    except LookupError:
        return


class FolderTree:
    """All folders, read in one query when first needed."""

    @cached_property
    def folders(self) -> dict[uuid.UUID, Folder]:
        return Folder.objects.in_bulk()

    def lineage(self, folder_id: uuid.UUID | None) -> list[Folder]:
        """The folder and those above it, the root last."""
        found = []
        while folder_id in self.folders:
            found.append(self.folders[folder_id])
            folder_id = found[-1].parent_id
        return found

    def path(self, folder_id: uuid.UUID) -> str:
        return "/" + "/".join(folder.name for folder in reversed(self.lineage(folder_id)[:-1]))

    def at_or_below(self, tops: Iterable[uuid.UUID]) -> set[uuid.UUID]:
        if not (tops := set(tops)):
            return set()
        return {pk for pk in self.folders if any(above.pk in tops for above in self.lineage(pk))}
