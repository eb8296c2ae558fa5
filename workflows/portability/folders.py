"""The folder trees that an import brings. A folder that is there already is used as it is."""

from collections.abc import Sequence
from uuid import UUID

from nodepilot.core.errors import Conflict
from nodepilot.core.fields import storable
from nodepilot.core.models import User
from workflows.models import Folder
from workflows.models.folder import MOST_FOLDER_LEVELS, FolderTree
from workflows.verbs.folders import save_folder

_LONGEST_NAME = 200


class FolderImporter:
    """Below the folder that is imported into. Whoever may add to that one may add to these."""

    def __init__(self, actor: User | None, tree: FolderTree, top_id: UUID) -> None:
        self._actor, self._tree, self._top_id = actor, tree, top_id
        self._made: dict[tuple[str, ...], Folder] = {}

    def fitted(self, names: Sequence[str]) -> tuple[str, ...]:
        """Names that folders can have, and no more levels than there is room for."""
        room = MOST_FOLDER_LEVELS + 1 - len(self._tree.lineage(self._top_id)) if names else 0
        return tuple(storable(name).replace("/", "-")[:_LONGEST_NAME].strip() for name in names[:room])

    def path(self, names: tuple[str, ...]) -> str:
        return "/".join([self._tree.path(self._top_id).rstrip("/"), *names])

    def make(self, names: tuple[str, ...]) -> Folder:
        if names not in self._made:
            parent_id = self.make(names[:-1]).pk if len(names) > 1 else self._top_id
            self._made[names] = self._child(parent_id, names[-1])
        return self._made[names]

    def _child(self, parent_id: UUID, name: str) -> Folder:
        existing = Folder.objects.filter(parent_id=parent_id, name=name)
        if folder := existing.first():
            return folder
        try:
            save_folder(self._actor, folder := Folder(name=name, parent_id=parent_id))
        except Conflict:
            # Another import has just made it.
            return existing.get()
        return folder
