"""A workflow's history, and going back in it."""

import uuid

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from nodepilot.core.api.authentication import caller
from nodepilot.core.api.fields import TextOrNull, Time
from nodepilot.core.errors import NotFound
from workflows.api.access import may_read_configs, rights_of, visible_workflow, workflow_for
from workflows.api.inputs import RollbackBody
from workflows.api.masking import definition_without_secrets
from workflows.api.representations import WorkflowSerializer
from workflows.api.views import answer_with
from workflows.models import WorkflowVersion
from workflows.portability.masking import Masker, known_secrets, mask_notes
from workflows.rights import Level
from workflows.verbs.history import roll_back


class VersionRowSerializer(serializers.Serializer[WorkflowVersion]):
    version = serializers.IntegerField(source="number")
    name = serializers.CharField()
    createdAt = Time(source="created_at")
    createdBy = TextOrNull(source="created_by.username")
    changeNote = TextOrNull(source="note")
    isCurrent = serializers.SerializerMethodField(help_text="It is the latest version.")
    isPublished = serializers.SerializerMethodField(help_text="It is the version that runs.")

    def get_isCurrent(self, version: WorkflowVersion) -> bool:
        return version.pk == version.workflow.latest_version_id

    def get_isPublished(self, version: WorkflowVersion) -> bool:
        return version.pk == version.workflow.published_version_id


class VersionSerializer(VersionRowSerializer):
    description = TextOrNull()
    definitionJson = serializers.SerializerMethodField()

    def get_definitionJson(self, version: WorkflowVersion) -> str:
        return definition_without_secrets(
            version, self.context["masker"], with_configs=self.context["with_configs"]
        )


class Versions(APIView):
    @extend_schema(summary="List versions, the latest first", responses=VersionRowSerializer(many=True))
    def get(self, request: Request, id: uuid.UUID) -> Response:
        versions = visible_workflow(request, id).versions.select_related("created_by")
        shown = VersionRowSerializer()
        rows = list(versions.defer("definition_json", "description").order_by("-number"))
        mask_notes(rows)
        return Response([shown.to_representation(version) for version in rows])


class VersionDetail(APIView):
    @extend_schema(summary="Read a version", responses=VersionSerializer)
    def get(self, request: Request, id: uuid.UUID, number: int) -> Response:
        workflow = visible_workflow(request, id)
        version = workflow.versions.select_related("created_by").filter(number=number).first()
        if version is None:
            raise NotFound(f"There is no version {number}.")
        masker = Masker(known_secrets(), version.definition, version.description, version.note)
        version.description, version.note = masker.text(version.description), masker.text(version.note)
        context = {"with_configs": may_read_configs(rights_of(request), workflow), "masker": masker}
        return Response(VersionSerializer(version, context=context).data)


class Rollback(APIView):
    @extend_schema(
        summary="Save an earlier version as the latest", request=RollbackBody, responses=WorkflowSerializer
    )
    def post(self, request: Request, id: uuid.UUID, number: int) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "edit this workflow")
        body = RollbackBody.from_body(request)
        roll_back(caller(request), workflow, number, body["reason"] or "", based_on=body["version"])
        return answer_with(request, workflow)
