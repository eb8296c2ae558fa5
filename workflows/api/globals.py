"""The routes below /api/global-variables."""

import uuid

from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import Text, TextOrNull, Time
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, Input
from nodepilot.core.errors import NotFound
from nodepilot.core.roles import require
from workflows.api.folders import ROOT_FOLDER_ID, FolderId
from workflows.models import GlobalVariable
from workflows.verbs.globals import delete_global, save_global


class GlobalBody(Input):
    name = Text()
    value = Text(allow_null=True, default=None)
    isSecret = serializers.BooleanField()
    description = Text(allow_null=True, default=None)
    folderId = FolderId()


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
    def get(self, request: Request) -> Response:
        shown = GlobalSerializer()
        return Response([shown.to_representation(variable) for variable in _visible_globals(request)])

    def post(self, request: Request) -> Response:
        # The verb checks too, but only after a large body has been parsed.
        require(caller(request), "workflows.add_globalvariable", "change global variables")
        variable = GlobalVariable()
        _save(request, variable)
        variable.refresh_from_db()
        return Response(GlobalSerializer(variable).data, status=201)


class GlobalDetail(APIView):
    def put(self, request: Request, id: uuid.UUID) -> Response:
        _save(request, _visible_global(request, id))
        return Response(status=204)

    def delete(self, request: Request, id: uuid.UUID) -> Response:
        delete_global(caller(request), _visible_global(request, id))
        return Response(status=204)


def _visible_globals(request: Request) -> QuerySet[GlobalVariable]:
    require(caller(request), "workflows.view_globalvariable", "read global variables")
    return GlobalVariable.objects.select_related("updated_by")


def _visible_global(request: Request, variable_id: uuid.UUID) -> GlobalVariable:
    variable = _visible_globals(request).filter(pk=variable_id).first()
    if variable is None:
        raise NotFound(f"There is no global variable {variable_id}.")
    return variable


def _save(request: Request, variable: GlobalVariable) -> None:
    body = GlobalBody.from_body(request, LARGE_BODY_BYTES)
    variable.name, variable.is_secret = body["name"], body["isSecret"]
    variable.description = body["description"] or ""
    save_global(caller(request), variable, body["value"])
