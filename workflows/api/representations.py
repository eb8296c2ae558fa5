"""Workflows as the API shows them."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from executions.api.representations import started_at
from executions.models import Execution
from executions.states import Status
from nodepilot.core.api.fields import Choice, Milliseconds, TextOrNull, Time, iso_utc
from nodepilot.core.api.pages import PageSerializer
from nodepilot.core.errors import NotFound
from workflows.api.access import folder_path, may_read_configs
from workflows.api.masking import shown_definition
from workflows.api.recent_runs import RecentRuns, recent_runs
from workflows.models import Workflow
from workflows.rights import Level, Rights

_RELATED = ("latest_version", "published_version", "created_by", "updated_by", "checked_out_by")


@dataclass(frozen=True)
class _ShownWorkflow:
    workflow: Workflow
    runs: RecentRuns
    rights: Rights

    @property
    def level(self) -> Level:
        return self.rights.level(self.workflow)

    @property
    def folder_path(self) -> str:
        return folder_path(self.rights, self.workflow.folder_id)


class CapabilitiesSerializer(serializers.Serializer[Level]):
    """What the caller may do with it."""

    canRead = serializers.BooleanField()
    canRun = serializers.BooleanField()
    canEdit = serializers.BooleanField()
    canDelete = serializers.BooleanField()
    canAdmin = serializers.BooleanField()

    def to_representation(self, instance: Level) -> dict[str, bool]:
        return {
            "canRead": instance >= Level.VIEW,
            "canRun": instance >= Level.RUN,
            "canEdit": instance >= Level.EDIT,
            "canDelete": instance >= Level.MANAGE,
            "canAdmin": instance >= Level.MANAGE,
        }


class LastExecutionSerializer(serializers.Serializer[Execution]):
    id = serializers.UUIDField()
    status = Choice(Status)
    startedAt = serializers.SerializerMethodField()
    completedAt = Time(source="completed_at", allow_null=True)
    durationMs = Milliseconds(source="duration", allow_null=True)

    @extend_schema_field(Time)
    def get_startedAt(self, run: Execution) -> str:
        return iso_utc(started_at(run))


class _SharedFields(serializers.Serializer[_ShownWorkflow]):
    id = serializers.UUIDField(source="workflow.id")
    name = serializers.CharField(source="workflow.name")
    description = TextOrNull(source="workflow.description")
    version = serializers.IntegerField(source="workflow.latest.number")
    publishedVersion = serializers.IntegerField(source="workflow.published_version.number", allow_null=True)
    isEnabled = serializers.BooleanField(source="workflow.is_enabled")
    createdAt = Time(source="workflow.created_at")
    updatedAt = Time(source="workflow.updated_at")
    createdBy = TextOrNull(source="workflow.created_by.username")
    updatedBy = TextOrNull(source="workflow.updated_by.username")
    activityCount = serializers.IntegerField(source="workflow.latest.activity_count")
    triggerTypes = serializers.ListField(
        source="workflow.latest.trigger_types", child=serializers.CharField()
    )
    lastExecution = LastExecutionSerializer(source="runs.last", allow_null=True)
    successCount = serializers.IntegerField(source="runs.succeeded")
    totalCount = serializers.IntegerField(source="runs.total")
    avgDurationMs = Milliseconds(source="runs.mean_duration", allow_null=True)
    maxConcurrentExecutions = serializers.IntegerField(
        source="workflow.max_concurrent_executions", allow_null=True
    )
    onLimit = Choice(Workflow.OnLimit.values, source="workflow.on_limit")
    cluster = serializers.CharField(source="workflow.cluster")
    checkedOutByUserId = serializers.UUIDField(source="workflow.checked_out_by_id", allow_null=True)
    checkedOutByUserName = TextOrNull(source="workflow.checked_out_by.username")
    checkedOutAt = serializers.SerializerMethodField(allow_null=True)
    folderId = serializers.UUIDField(source="workflow.folder_id")
    folderPath = serializers.CharField(source="folder_path")
    capabilities = CapabilitiesSerializer(source="level")

    @extend_schema_field(Time)
    def get_checkedOutAt(self, shown: _ShownWorkflow) -> str | None:
        # Deleting the lock's owner frees the lock but leaves its time behind.
        since = shown.workflow.checked_out_at
        return iso_utc(since) if since and shown.workflow.checked_out_by_id else None


class WorkflowRowSerializer(_SharedFields):
    hasManualTriggerParameters = serializers.BooleanField(source="workflow.latest.has_parameters")


class WorkflowSerializer(_SharedFields):
    definitionJson = serializers.SerializerMethodField()

    def get_definitionJson(self, shown: _ShownWorkflow) -> str:
        with_configs = may_read_configs(shown.rights, shown.workflow)
        return shown_definition(shown.workflow.latest, with_configs=with_configs)


class WorkflowPageSerializer(PageSerializer):
    items = WorkflowRowSerializer(many=True)


class WorkflowNameSerializer(serializers.Serializer[None]):
    id = serializers.UUIDField()
    name = serializers.CharField()


class ImportedWorkflowSerializer(WorkflowNameSerializer):
    originalName = TextOrNull(help_text="Only if that name was taken.")


class ImportResultSerializer(serializers.Serializer[None]):
    created = serializers.IntegerField()
    workflows = ImportedWorkflowSerializer(many=True)
    errors = serializers.ListField(child=serializers.CharField())  # type: ignore[assignment]
    warnings = serializers.ListField(child=serializers.CharField())


def show_workflow_rows(rights: Rights, ids: Sequence[uuid.UUID]) -> list[dict[str, Any]]:
    """In the order given, without those that have been deleted meanwhile."""
    rows = WorkflowRowSerializer()
    return [rows.to_representation(shown) for shown in _load(rights, ids, "latest_version__definition_json")]


def show_workflow(rights: Rights, workflow_id: uuid.UUID) -> dict[str, Any]:
    for shown in _load(rights, [workflow_id]):
        return WorkflowSerializer().to_representation(shown)
    raise NotFound("This workflow has been deleted.")


def _load(rights: Rights, ids: Sequence[uuid.UUID], *left_out: str) -> list[_ShownWorkflow]:
    workflows = (
        Workflow.objects.select_related(*_RELATED)
        .defer("published_version__definition_json", *left_out)
        .in_bulk(ids)
    )
    runs = recent_runs(ids)
    return [_ShownWorkflow(workflows[pk], runs[pk], rights) for pk in ids if pk in workflows and pk in runs]
