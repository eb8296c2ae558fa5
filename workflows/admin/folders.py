"""The tree of folders, the page of one, and its forms."""

from collections import Counter
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.db.models import Count
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.views.decorators.http import require_safe

from nodepilot.core.admin.pages import (
    actor_of,
    posted,
    refusal_as_form_error,
    refusal_as_message,
    render_page,
    way_back,
)
from nodepilot.core.admin.stale import held, refuse_if_stale
from nodepilot.core.errors import Forbidden
from workflows.admin.access import PageRights, RightsAdmin, rights_of, visible_folder
from workflows.admin.folder_paths import FolderField, folder_url, in_tree_order, visible_lineage
from workflows.admin.grants import grant_view, grants_section
from workflows.admin.state import state_badges
from workflows.dependencies.admin import is_confirmed, used_by_section
from workflows.models import Folder
from workflows.models.folder import ROOT_FOLDER_ID
from workflows.rights import Level, Rights
from workflows.verbs.folders import delete_folder, hold_tree, save_folder

_MOST_WORKFLOWS_SHOWN = 25


@dataclass(frozen=True)
class TreeRow:
    folder: Folder
    indents: range
    workflow_count: int
    """With those in its subfolders."""
    level: Level


class FolderForm(forms.Form):
    name = forms.CharField(max_length=200)

    def __init__(self, data: Any, rights: Rights, folder: Folder, initial_parent: object) -> None:
        super().__init__(data, initial={"name": folder.name, "parent": initial_parent})
        self.fields["parent"] = FolderField(
            rights,
            without=rights.tree.at_or_below([folder.pk]),
            current=folder.parent_id,
            label="Inside",
            help_text="Rights granted there hold for this folder too.",
        )


@require_safe
def show_tree(request: HttpRequest) -> HttpResponse:
    rights = rights_of(request)
    if not rights.sees_folders:
        raise Forbidden("You are not allowed to see folders.")
    template = "admin/workflows/folder/tree.html"
    return render_page(request, template, "Folders", rows=_tree_rows(rights), may_add=rights.may_add)


@require_safe
def show(request: HttpRequest, pk: UUID) -> HttpResponse:
    rights, folder = rights_of(request), visible_folder(request, pk)
    workflows = folder.workflows.select_related("checked_out_by").order_by(Lower("name"))
    return render_page(
        request,
        "admin/workflows/folder/page.html",
        folder.name,
        folder=folder,
        above=visible_lineage(rights, folder.parent_id),
        rows=_tree_rows(rights, below=folder),
        workflows=[(each, state_badges(each)) for each in workflows[:_MOST_WORKFLOWS_SHOWN]],
        workflow_count=workflows.count(),
        may_add=rights.level(folder) >= Level.EDIT,
        may_change=rights.level(folder) is Level.MANAGE and folder.pk != ROOT_FOLDER_ID,
        grants=grants_section(request, folder),
    )


def add(request: HttpRequest) -> HttpResponse:
    rights_of(request).require_may_add("add folders")
    return _edit(request, Folder(), "Add a folder", request.GET.get("parent"))


def edit(request: HttpRequest, pk: UUID) -> HttpResponse:
    folder = visible_folder(request, pk, Level.MANAGE, "rename or move this folder")
    with held(request, folder, after=hold_tree):
        return _edit(request, folder, f"Rename or move '{folder}'", folder.parent_id)


def _edit(request: HttpRequest, folder: Folder, title: str, initial_parent: object) -> HttpResponse:
    back = way_back(folder, "Rename or move")
    form = FolderForm(posted(request), rights_of(request), folder, initial_parent)
    if not folder._state.adding:
        refuse_if_stale(form)
    if form.is_valid():
        folder.name, folder.parent = form.cleaned_data["name"], form.cleaned_data["parent"]
        with refusal_as_form_error(form):
            save_folder(actor_of(request), folder)
            messages.success(request, f"Saved the folder '{folder}'.")
            return redirect(folder_url(folder.pk))
    return render_page(request, "admin/form.html", title, form=form, back=back)


def delete(request: HttpRequest, pk: UUID) -> HttpResponse:
    folder = visible_folder(request, pk, Level.MANAGE, "delete this folder")
    if request.method != "POST":
        is_root = folder.pk == ROOT_FOLDER_ID
        folder_count, workflow_count = folder.children.count(), folder.workflows.count()
        return render_page(
            request,
            "admin/workflows/folder/delete.html",
            f"Delete '{folder}'?",
            noun="folder",
            back=way_back(folder, "Delete"),
            obstacle=is_root or folder_count or workflow_count,
            used_by=used_by_section(request, folder, deleting=True),
            is_root=is_root,
            folder_count=folder_count,
            workflow_count=workflow_count,
        )
    with refusal_as_message(request):
        delete_folder(actor_of(request), folder, force=is_confirmed(request))
        messages.success(request, f"Deleted the folder '{folder}'.")
        sees_others = Rights(actor_of(request)).folders().exists()
        return redirect("admin:workflows_folder_changelist" if sees_others else "admin:index")
    return redirect(folder_url(pk))


def _tree_rows(rights: Rights, below: Folder | None = None) -> list[TreeRow]:
    counts: Counter[UUID] = Counter()
    for folder_id, count in rights.workflows().order_by().values_list("folder_id").annotate(Count("pk")):
        counts.update({above.pk: count for above in rights.tree.lineage(folder_id)})
    top_depth = len(visible_lineage(rights, below.pk)) if below else 0
    return [
        TreeRow(folder, range(len(above) - top_depth), counts[folder.pk], rights.level(folder))
        for folder in in_tree_order(rights)
        for above in [visible_lineage(rights, folder.parent_id)]
        if below is None or below in above
    ]


@admin.register(Folder)
class FolderAdmin(RightsAdmin[Folder]):
    def is_open_to(self, rights: PageRights) -> bool:
        return rights.sees_folders

    def get_urls(self) -> list[URLPattern]:
        return [
            self.route("", show_tree, "changelist"),
            self.route("add/", add, "add"),
            *self.object_routes(show),
            self.route("<uuid:pk>/edit/", edit, "edit"),
            self.route("<uuid:pk>/delete/", delete, "delete"),
            self.route("<uuid:pk>/grant/", grant_view(visible_folder), "grant"),
        ]
