"""The routes below /api/global-variables."""

import uuid

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Guid, Text, TextOrNull, Time
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, Input
from nodepilot.core.roles import require
from workflows.api.access import listed_or_forbidden, visible_resource
from workflows.models import GlobalVariable
from workflows.models.folder import ROOT_FOLDER_ID
from workflows.resources.globals.verbs import delete_global, save_global


class GlobalBody(Input):
    name = Text()
    value = Text(allow_null=True, default=None)
    isSecret = serializers.BooleanField()
    description = Text(allow_null=True, default=None)
    folderId = Guid(allow_null=True, default=None, help_text="Only the root.")

    def validate_folderId(self, folder_id: uuid.UUID | None) -> uuid.UUID | None:
        if folder_id not in (None, ROOT_FOLDER_ID):
            raise serializers.ValidationError(f"Global variables all live in the root, {ROOT_FOLDER_ID}.")
        return folder_id


class GlobalSerializer(serializers.Serializer[GlobalVariable]):
    id = serializers.UUIDField()
    name = serializers.CharField()
    value = serializers.CharField(source="shown_value")
    isSecret = serializers.BooleanField(source="is_secret")
    description = TextOrNull()
    folderId = serializers.UUIDField(default=ROOT_FOLDER_ID)
    createdAt = Time(source="created_at")
    updatedAt = Time(source="updated_at")
    updatedBy = TextOrNull(source="updated_by.username")


class Globals(APIView):
    @extend_schema(summary="List global variables", responses=GlobalSerializer(many=True))
    def get(self, request: Request) -> Response:
        variables = listed_or_forbidden(request, GlobalVariable).select_related("updated_by")
        shown = GlobalSerializer()
        return Response([shown.to_representation(variable) for variable in variables])

    @extend_schema(summary="Create a global variable", request=GlobalBody, responses={201: GlobalSerializer})
    def post(self, request: Request) -> Response:
        # The verb checks too, but only after a large body has been parsed.
        require(caller(request), "workflows.add_globalvariable", "change global variables")
        variable = GlobalVariable()
        _save(request, variable)
        variable.refresh_from_db()
        return Response(GlobalSerializer(variable).data, status=201)


class GlobalDetail(APIView):
    @extend_schema(summary="Change a global variable", request=GlobalBody, responses={204: None})
    def put(self, request: Request, id: uuid.UUID) -> Response:
        variable = visible_resource(request, GlobalVariable, id)
        require(caller(request), "workflows.change_globalvariable", "change global variables")
        _save(request, variable)
        return Response(status=204)

    @extend_schema(summary="Delete a global variable", responses={204: None})
    def delete(self, request: Request, id: uuid.UUID) -> Response:
        delete_global(caller(request), visible_resource(request, GlobalVariable, id))
        return Response(status=204)


def _save(request: Request, variable: GlobalVariable) -> None:
    body = GlobalBody.from_body(request, LARGE_BODY_BYTES)
    variable.name, variable.is_secret = body["name"], body["isSecret"]
    variable.description = body["description"] or ""
    save_global(caller(request), variable, body["value"])
