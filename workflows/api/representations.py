"""Workflows as the API shows them."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from django.utils.module_loading import import_string
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from nodepilot.core.api.fields import TextOrNull, Time, iso_utc
from nodepilot.core.api.pages import PageSerializer
from nodepilot.core.api.serializers import ModelSerializer
from nodepilot.core.errors import NotFound
from workflows import hooks
from workflows.api.access import folder_path, may_read_configs
from workflows.api.masking import mask_definition
from workflows.definition.values import compact
from workflows.models import Folder, Workflow
from workflows.rights import Level, Rights

_RELATED = ("latest_version", "published_version", "created_by", "updated_by", "checked_out_by")


class RunFigures(Protocol):
    """The serializer that `hooks.run_figures` names. Its fields become those of a workflow."""

    def get_fields(self) -> dict[str, Any]: ...

    def load(self, workflows: Mapping[uuid.UUID, Workflow]) -> None:
        """Gives the workflows the attributes that the fields read."""


def _run_figures() -> RunFigures:
    figures: RunFigures = import_string(hooks.run_figures)()
    return figures


class CapabilitiesSerializer(serializers.Serializer[Workflow | Folder]):
    """What the caller may do with it."""

    _NEEDED = {
        "canRead": Level.VIEW,
        "canRun": Level.RUN,
        "canEdit": Level.EDIT,
        "canDelete": Level.MANAGE,
        "canAdmin": Level.MANAGE,
    }

    def get_fields(self) -> dict[str, Any]:
        return {name: serializers.BooleanField() for name in self._NEEDED}

    def to_representation(self, instance: Workflow | Folder) -> dict[str, bool]:
        level = self.context["rights"].level(instance)
        return {name: level >= needed for name, needed in self._NEEDED.items()}


class _SharedFields(ModelSerializer[Workflow]):
    version = serializers.IntegerField(source="latest.number")
    publishedVersion = serializers.IntegerField(source="published_version.number", allow_null=True)
    createdAt = Time(source="created_at")
    updatedAt = Time(source="updated_at")
    createdBy = TextOrNull(source="created_by.username")
    updatedBy = TextOrNull(source="updated_by.username")
    activityCount = serializers.IntegerField(source="latest.activity_count")
    triggerTypes = serializers.ListField(source="latest.trigger_types", child=serializers.CharField())
    checkedOutByUserId = serializers.UUIDField(source="checked_out_by_id", allow_null=True)
    checkedOutByUserName = TextOrNull(source="checked_out_by.username")
    checkedOutAt = serializers.SerializerMethodField(allow_null=True)
    folderId = serializers.UUIDField(source="folder_id")
    folderPath = serializers.SerializerMethodField()
    capabilities = CapabilitiesSerializer(source="*")

    class Meta:
        model = Workflow
        fields = ["id", "name", "description", "isEnabled", "maxConcurrentExecutions", "onLimit", "cluster"]

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | _run_figures().get_fields()

    def to_representation(self, instance: Workflow) -> dict[str, Any]:
        shown = super().to_representation(instance)
        if may_read_configs(self.context["rights"], instance):
            # An editor sends these back with the draft.
            for key in ("name", "description"):
                shown[key] = self.fields[key].to_representation(getattr(instance.latest, key))
        return shown

    @extend_schema_field(Time)
    def get_checkedOutAt(self, workflow: Workflow) -> str | None:
        # Deleting the lock's owner frees the lock but leaves its time behind.
        since = workflow.checked_out_at
        return iso_utc(since) if since and workflow.checked_out_by_id else None

    def get_folderPath(self, workflow: Workflow) -> str:
        return folder_path(self.context["rights"], workflow.folder_id)


class WorkflowRowSerializer(_SharedFields):
    hasManualTriggerParameters = serializers.BooleanField(source="latest.has_parameters")


class WorkflowSerializer(_SharedFields):
    definitionJson = serializers.SerializerMethodField()

    def get_definitionJson(self, workflow: Workflow) -> str:
        if may_read_configs(self.context["rights"], workflow):
            return workflow.latest.definition_json
        return compact(mask_definition(workflow.latest.definition))


class WorkflowPageSerializer(PageSerializer):
    items = WorkflowRowSerializer(many=True)


class WorkflowNameSerializer(serializers.Serializer[None]):
    id = serializers.UUIDField()
    name = serializers.CharField()


def show_workflow_rows(rights: Rights, ids: Sequence[uuid.UUID]) -> list[dict[str, Any]]:
    """In the order given, without those that have been deleted meanwhile."""
    rows = WorkflowRowSerializer(context={"rights": rights})
    return [rows.to_representation(shown) for shown in _load(ids, "latest_version__definition_json")]


def show_workflow(rights: Rights, workflow_id: uuid.UUID) -> dict[str, Any]:
    for shown in _load([workflow_id]):
        return WorkflowSerializer(context={"rights": rights}).to_representation(shown)
    raise NotFound("This workflow has been deleted.")


def _load(ids: Sequence[uuid.UUID], *left_out: str) -> list[Workflow]:
    workflows = (
        Workflow.objects.select_related(*_RELATED)
        .defer("published_version__definition_json", *left_out)
        .in_bulk(ids)
    )
    _run_figures().load(workflows)
    return [workflows[pk] for pk in ids if pk in workflows]
