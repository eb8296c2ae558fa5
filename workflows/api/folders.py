"""The routes below /api/folders."""

import uuid

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from nodepilot.core.api.fields import Guid, Text
from nodepilot.core.api.inputs import Input, renaming_fields
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import describe
from workflows.api.access import (
    RightsViewSet,
    folder_path,
    folder_to_add_to,
    require_edits_some_folder,
    visible_folder,
)
from workflows.api.representations import CapabilitiesSerializer
from workflows.dependencies.api import ForceQuery, is_forced
from workflows.models import Folder
from workflows.rights import Level, Rights
from workflows.verbs.folders import delete_folder, save_folder


class FolderBody(Input):
    name = Text()
    parentId = Guid(
        allow_null=True, default=None, help_text="Null puts a new folder in the root, and moves no other."
    )


class FolderSerializer(ModelSerializer[Folder]):
    parentId = serializers.SerializerMethodField(help_text="Null if there is none that you may see.")
    path = serializers.SerializerMethodField()
    capabilities = CapabilitiesSerializer(source="*")

    class Meta:
        model = Folder
        fields = ["id", "name"]

    def get_parentId(self, folder: Folder) -> uuid.UUID | None:
        sees_parent = folder.parent_id and self.context["rights"].level_at(folder.parent_id) >= Level.VIEW
        return folder.parent_id if sees_parent else None

    def get_path(self, folder: Folder) -> str:
        return folder_path(self.context["rights"], folder.pk)


class Folders(RightsViewSet[Folder]):
    serializer_class = FolderSerializer

    @describe("List folders, by path", FolderSerializer(many=True))
    def list(self, request: Request) -> Response:
        shown = self.show(self.rights.folders(), many=True).data
        return Response(sorted(shown, key=lambda folder: folder["path"].casefold().split("/")))

    @describe("Create a folder", FolderSerializer, body=FolderBody, status=201)
    def create(self, request: Request) -> Response:
        require_edits_some_folder(request, "add folders")
        body = FolderBody.from_body(request)
        folder = Folder(name=body["name"], parent=folder_to_add_to(request, body["parentId"], "parentId"))
        self._save(folder)
        # The request's own rights were read before this folder existed.
        self.rights = Rights(self.user)
        return self.created(folder)

    @describe("Read a folder", FolderSerializer)
    def retrieve(self, request: Request, id: uuid.UUID) -> Response:
        return self.show(visible_folder(request, id))

    @describe("Rename or move a folder", body=FolderBody)
    def update(self, request: Request, id: uuid.UUID) -> None:
        folder = visible_folder(request, id)
        self.rights.require(Level.MANAGE, folder, "rename or move this folder")
        body = FolderBody.from_body(request)
        folder.name = body["name"]
        if body["parentId"] not in (None, folder.parent_id):
            folder.parent = folder_to_add_to(request, body["parentId"], "parentId")
        self._save(folder)

    @describe("Delete an empty folder", query=ForceQuery)
    def destroy(self, request: Request, id: uuid.UUID) -> None:
        delete_folder(self.user, visible_folder(request, id), force=is_forced(request))

    def _save(self, folder: Folder) -> None:
        with renaming_fields({"parent": "parentId"}):
            save_folder(self.user, folder)
