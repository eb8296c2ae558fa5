"""The routes below /api/folders."""

import uuid
from typing import Any

from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Guid, Text
from nodepilot.core.api.inputs import Input, renaming_fields
from workflows.api.access import (
    folder_path,
    folder_to_add_to,
    require_edits_some_folder,
    rights_of,
    visible_folder,
)
from workflows.api.representations import CapabilitiesSerializer
from workflows.models import Folder
from workflows.rights import Level, Rights
from workflows.verbs.folders import delete_folder, save_folder


class FolderBody(Input):
    name = Text()
    parentId = Guid(
        allow_null=True, default=None, help_text="Null puts a new folder in the root, and moves no other."
    )


class FolderSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField()
    name = serializers.CharField()
    parentId = serializers.UUIDField(allow_null=True, help_text="Null if there is none that you may see.")
    path = serializers.CharField()
    capabilities = CapabilitiesSerializer()


class Folders(APIView):
    @extend_schema(summary="List folders, by path", responses=FolderSerializer(many=True))
    def get(self, request: Request) -> Response:
        rights = rights_of(request)
        shown = [_show(rights, folder) for folder in rights.folders()]
        return Response(sorted(shown, key=lambda folder: folder["path"].casefold().split("/")))

    @extend_schema(summary="Create a folder", request=FolderBody, responses={201: FolderSerializer})
    def post(self, request: Request) -> Response:
        require_edits_some_folder(request, "add folders")
        body = FolderBody.from_body(request)
        folder = Folder(name=body["name"], parent=folder_to_add_to(request, body["parentId"], "parentId"))
        _save(request, folder)
        location = {"Location": reverse("api-folder", args=[folder.pk])}
        # The request's own rights were read before this folder existed.
        return Response(_show(Rights(caller(request)), folder), status=201, headers=location)


class FolderDetail(APIView):
    @extend_schema(summary="Read a folder", responses=FolderSerializer)
    def get(self, request: Request, id: uuid.UUID) -> Response:
        return Response(_show(rights_of(request), visible_folder(request, id)))

    @extend_schema(summary="Rename or move a folder", request=FolderBody, responses={204: None})
    def put(self, request: Request, id: uuid.UUID) -> Response:
        folder = visible_folder(request, id)
        rights_of(request).require(Level.MANAGE, folder, "rename or move this folder")
        body = FolderBody.from_body(request)
        folder.name = body["name"]
        if body["parentId"] not in (None, folder.parent_id):
            folder.parent = folder_to_add_to(request, body["parentId"], "parentId")
        _save(request, folder)
        return Response(status=204)

    @extend_schema(summary="Delete an empty folder", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        delete_folder(caller(request), visible_folder(request, id))
        return Response(status=204)


def _save(request: Request, folder: Folder) -> None:
    with renaming_fields({"parent": "parentId"}):
        save_folder(caller(request), folder)


def _show(rights: Rights, folder: Folder) -> dict[str, Any]:
    sees_parent = folder.parent_id and rights.level_at(folder.parent_id) >= Level.VIEW
    return {
        "id": folder.pk,
        "name": folder.name,
        "parentId": folder.parent_id if sees_parent else None,
        "path": folder_path(rights, folder.pk),
        "capabilities": CapabilitiesSerializer().to_representation(rights.level(folder)),
    }
