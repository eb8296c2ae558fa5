"""What an import brings besides workflows: global variables and folders. One that exists is never changed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from uuid import UUID

from nodepilot.core.errors import Conflict
from nodepilot.core.fields import storable
from nodepilot.core.models import User
from workflows.definition.catalog import Manner
from workflows.definition.findings import KEY, NEEDS_GLOBAL
from workflows.definition.problems import shorten
from workflows.definition.values import Json, compact
from workflows.dependencies.meanings import live_candidates
from workflows.models import Folder, GlobalVariable
from workflows.models.folder import MOST_FOLDER_LEVELS, FolderTree
from workflows.portability.bundle import Global
from workflows.portability.record import GlobalEntry, GlobalState
from workflows.resources.globals.verbs import MOST_VALUE_CHARACTERS, save_global
from workflows.rights import Rights
from workflows.verbs.folders import save_folder

_READ = re.compile(r"\bglobals\.`?([A-Za-z0-9_-]+)")
_FINDINGS = {
    GlobalState.DIFFERS: ("global-differs", "which existed here with another value, and keeps it"),
    GlobalState.FORBIDDEN: (
        NEEDS_GLOBAL,
        "which the importer was not allowed to create. An admin must add it",
    ),
    GlobalState.CONTESTED: (
        NEEDS_GLOBAL,
        "which would make a published script's variable ambiguous. Add it by hand to see which",
    ),
    GlobalState.TOO_LONG: (NEEDS_GLOBAL, "whose value is too long for a global. Add it with a shorter one"),
}
_LONGEST_NAME = 200


class GlobalImporter:
    def __init__(self, rights: Rights, wanted: Sequence[Global]) -> None:
        self._rights, self._wanted = rights, wanted
        existing = {each.name.casefold(): each for each in GlobalVariable.objects.all()} if wanted else {}
        self.entries = [
            GlobalEntry(
                each.name, shorten(each.written), self._state(each, existing.get(each.name.casefold()))
            )
            for each in wanted
        ]
        self._doubtful = {each.name: each.state for each in self.entries if each.state in _FINDINGS}

    @property
    def new_names(self) -> list[str]:
        return [each.name for each in self.entries if each.state.is_new]

    def mark_readers(self, definition: Json) -> None:
        """Gives a finding to each step that would not get the value that the file has."""
        for node in definition["nodes"] if self._doubtful else ():
            edges = [edge for edge in definition["edges"] if edge["target"] == node["id"]]
            for name in dict.fromkeys(_READ.findall(compact([node, edges]))):
                if name not in self._doubtful:
                    continue
                code, why = _FINDINGS[self._doubtful[name]]
                listed = node["data"]["config"].setdefault(KEY, {}).setdefault("findings", [])
                listed[:] = [each for each in listed if (each["code"], each.get("subject")) != (code, name)]
                listed.append({"code": code, "message": f"reads the global '{name}', {why}", "subject": name})

    def create(self) -> None:
        for each, entry in zip(self._wanted, self.entries, strict=True):
            if entry.state.is_new:
                description = storable(each.description or f"Imported as '{each.written}'.")
                variable = GlobalVariable(name=each.name, is_secret=each.is_secret, description=description)
                # Another import may just have made it.
                with suppress(Conflict):
                    save_global(self._rights.user, variable, each.value)

    def _state(self, wanted: Global, existing: GlobalVariable | None) -> GlobalState:
        if existing and not wanted.value:
            return GlobalState.KEPT
        if existing:
            # A secret is not compared, or an import could be used to guess it.
            is_same = not existing.is_secret and existing.stored_value == wanted.value
            return GlobalState.SAME if is_same else GlobalState.DIFFERS
        if not self._rights.has("add_globalvariable"):
            return GlobalState.FORBIDDEN
        if live_candidates(GlobalVariable(name=wanted.name)).filter(manner=Manner.CONTESTED).exists():
            return GlobalState.CONTESTED
        if len(wanted.value) > MOST_VALUE_CHARACTERS:
            return GlobalState.TOO_LONG
        return (
            GlobalState.SECRET if wanted.is_secret else GlobalState.NEW if wanted.value else GlobalState.EMPTY
        )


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
