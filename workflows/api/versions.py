"""A workflow's history, and going back in it."""

import uuid

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from nodepilot.core.api.fields import TextOrNull
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.api.views import ViewSet, route
from nodepilot.core.errors import NotFound
from workflows.api.access import may_read_configs, rights_of, visible_workflow, workflow_for
from workflows.api.inputs import RollbackBody
from workflows.api.masking import definition_without_secrets
from workflows.api.representations import WorkflowSerializer
from workflows.api.views import answer_with
from workflows.models import Workflow, WorkflowVersion
from workflows.portability.masking import Masker, known_secrets, mask_notes
from workflows.rights import Level
from workflows.verbs.editing import roll_back


class VersionRowSerializer(ModelSerializer[WorkflowVersion]):
    version = serializers.IntegerField(source="number")
    createdBy = TextOrNull(source="created_by.username")
    changeNote = TextOrNull(source="note")
    isCurrent = serializers.SerializerMethodField(help_text="It is the latest version.")
    isPublished = serializers.SerializerMethodField(help_text="It is the version that runs.")

    class Meta:
        model = WorkflowVersion
        fields = ["version", "name", "createdAt"]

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


def _hide_draft_names(request: Request, workflow: Workflow, versions: list[WorkflowVersion]) -> None:
    if not may_read_configs(rights_of(request), workflow):
        for version in (each for each in versions if each.published_at is None):
            version.name, version.description = workflow.name, workflow.description


class Versions(ViewSet[WorkflowVersion]):
    @route("GET {id}/versions", "List versions, the latest first", VersionRowSerializer(many=True))
    def versions(self, request: Request, id: uuid.UUID) -> Response:
        workflow = visible_workflow(request, id)
        versions = workflow.versions.select_related("created_by")
        rows = list(versions.defer("definition_json", "description").order_by("-number"))
        mask_notes(rows)
        _hide_draft_names(request, workflow, rows)
        return Response(VersionRowSerializer(rows, many=True).data)

    @route("GET {id}/versions/<int:number>", "Read a version", VersionSerializer)
    def read(self, request: Request, id: uuid.UUID, number: int) -> Response:
        workflow = visible_workflow(request, id)
        version = workflow.versions.select_related("created_by").filter(number=number).first()
        if version is None:
            raise NotFound(f"There is no version {number}.")
        _hide_draft_names(request, workflow, [version])
        masker = Masker(known_secrets(), version.definition, version.description, version.note)
        version.description, version.note = masker.text(version.description), masker.text(version.note)
        context = {"with_configs": may_read_configs(rights_of(request), workflow), "masker": masker}
        return Response(VersionSerializer(version, context=context).data)

    @route(
        "POST {id}/rollback/<int:number>",
        "Save an earlier version as the latest",
        WorkflowSerializer,
        body=RollbackBody,
    )
    def rollback(self, request: Request, id: uuid.UUID, number: int) -> Response:
        workflow = workflow_for(request, id, Level.EDIT, "edit this workflow")
        body = RollbackBody.from_body(request)
        roll_back(self.user, workflow, number, body["reason"] or "", based_on=body["version"])
        return answer_with(request, workflow)
