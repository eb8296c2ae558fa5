"""The routes below /api/global-variables."""

import uuid

from django.db.models import QuerySet
from rest_framework import serializers

from nodepilot.core.api.fields import Guid, Text, TextOrNull
from nodepilot.core.api.inputs import LARGE_BODY_BYTES, Input
from nodepilot.core.api.serializers import ModelSerializer
from workflows.models import GlobalVariable
from workflows.models.folder import ROOT_FOLDER_ID
from workflows.resources.api.views import Body, WritableViewSet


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


class GlobalSerializer(ModelSerializer[GlobalVariable]):
    value = serializers.CharField(source="shown_value")
    folderId = serializers.UUIDField(default=ROOT_FOLDER_ID)
    updatedBy = TextOrNull(source="updated_by.username")

    class Meta:
        model = GlobalVariable
        fields = ["id", "name", "isSecret", "description", "createdAt", "updatedAt"]


class Globals(WritableViewSet[GlobalVariable]):
    serializer_class = GlobalSerializer
    body = GlobalBody
    body_limit = LARGE_BODY_BYTES
    summaries = {"create": "Create a global variable"}

    def get_queryset(self) -> QuerySet[GlobalVariable]:
        return super().get_queryset().select_related("updated_by")

    def save(self, resource: GlobalVariable, body: Body) -> None:
        self.kind.save(self.user, resource, value=body["value"])
        # The answer shows a text as it was stored, with its escapes.
        resource.refresh_from_db()
