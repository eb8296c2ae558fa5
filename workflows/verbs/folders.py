"""Folders, and moving workflows between them."""

from django.db import transaction

from nodepilot.core import audit
from nodepilot.core.errors import Conflict, Refusal, field_refusal
from nodepilot.core.models import User
from workflows.dependencies.guard import require_unused
from workflows.models import Folder, Workflow
from workflows.models.folder import MOST_FOLDER_LEVELS, ROOT_FOLDER_ID, FolderTree
from workflows.rights import Level, Rights
from workflows.verbs.locking import hold_row
from workflows.verbs.saving import require_valid, stored_state


@transaction.atomic
def save_folder(actor: User | None, folder: Folder) -> None:
    """Create, rename or move a folder, as its name and parent are set."""
    hold_tree()
    rights, stored = Rights(actor), stored_state(folder)
    if stored:
        rights.require(Level.MANAGE, stored, "rename or move this folder")
    if folder.pk == ROOT_FOLDER_ID:
        raise Refusal("The root folder cannot be renamed or moved.")
    folder.name, folder.parent_id = folder.name.strip(), folder.parent_id or ROOT_FOLDER_ID
    if not stored or stored.parent_id != folder.parent_id:
        rights.require(Level.EDIT, Folder(pk=folder.parent_id), "add to that folder")
        _require_place(folder, rights.tree)
    require_valid(folder)
    if "/" in folder.name:
        raise field_refusal("name", "must not hold a '/'.")
    if Folder.objects.filter(parent_id=folder.parent_id, name=folder.name).exclude(pk=folder.pk).exists():
        raise Conflict(f"There is a folder named '{folder.name}' there already.", field="name")
    earlier = f"{rights.tree.path(folder.pk)} → " if stored else ""
    folder.save()
    detail = earlier + FolderTree().path(folder.pk)
    audit.record(actor, "folder.change" if stored else "folder.create", folder, detail)


@transaction.atomic
def delete_folder(actor: User | None, folder: Folder, *, force: bool = False) -> None:
    hold_tree()
    Rights(actor).require(Level.MANAGE, folder, "delete this folder")
    if folder.pk == ROOT_FOLDER_ID:
        raise Refusal("The root folder cannot be deleted.")
    if folder.children.exists() or folder.workflows.exists():
        raise Conflict(f"The folder '{folder}' is not empty.")
    require_unused(actor, folder, force=force)
    audit.record(actor, "folder.delete", folder)
    folder.delete()


@transaction.atomic
def move_workflow(actor: User | None, workflow: Workflow, folder: Folder) -> None:
    """This changes who has rights on it, so it takes the right to manage it."""
    rights = Rights(actor)
    hold_row(workflow)
    rights.require(Level.MANAGE, workflow, "move this workflow")
    rights.require(Level.EDIT, folder, "add to that folder")
    detail = f"{rights.tree.path(workflow.folder_id)} → {rights.tree.path(folder.pk)}"
    workflow.folder = folder
    workflow.save()
    audit.record(actor, "workflow.move", workflow, detail)


def hold_tree() -> None:
    """Two moves at once could close a loop that neither of them sees."""
    list(Folder.objects.filter(pk=ROOT_FOLDER_ID).select_for_update(no_key=True))


def _require_place(folder: Folder, tree: FolderTree) -> None:
    above = tree.lineage(folder.parent_id)
    if folder in above:
        raise Refusal("A folder cannot be moved into itself.", field="parent")
    below = [len(tree.lineage(pk)) - len(tree.lineage(folder.pk)) for pk in tree.at_or_below([folder.pk])]
    if len(above) + max(below, default=0) > MOST_FOLDER_LEVELS:
        raise Refusal(f"Folders can be nested {MOST_FOLDER_LEVELS} levels deep at most.", field="parent")
