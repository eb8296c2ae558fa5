"""Workflows as the API shows them."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rest_framework import serializers

from executions.api.representations import started_at
from executions.models import Execution
from nodepilot.core.api.fields import Milliseconds, TextOrNull, Time, iso_utc
from nodepilot.core.errors import NotFound
from nodepilot.core.models import User
from workflows.api.access import can_edit, capabilities
from workflows.api.folders import ROOT_FOLDER_ID, ROOT_FOLDER_PATH
from workflows.api.masking import mask_definition
from workflows.api.recent_runs import RecentRuns, recent_runs
from workflows.definition.values import compact
from workflows.models import Workflow

_RELATED = ("latest_version", "published_version", "created_by", "updated_by", "checked_out_by")


@dataclass(frozen=True)
class _ShownWorkflow:
    workflow: Workflow
    runs: RecentRuns
    reader: User


class LastExecutionSerializer(serializers.Serializer[Execution]):
    id = serializers.UUIDField()
    status = serializers.CharField()
    startedAt = serializers.SerializerMethodField()
    completedAt = Time(source="completed_at", allow_null=True)
    durationMs = Milliseconds(source="duration", allow_null=True)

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
    onLimit = serializers.CharField(source="workflow.on_limit")
    checkedOutByUserId = serializers.UUIDField(source="workflow.checked_out_by_id", allow_null=True)
    checkedOutByUserName = TextOrNull(source="workflow.checked_out_by.username")
    checkedOutAt = serializers.SerializerMethodField()
    folderId = serializers.UUIDField(default=ROOT_FOLDER_ID)
    folderPath = serializers.CharField(default=ROOT_FOLDER_PATH)
    capabilities = serializers.SerializerMethodField()

    def get_checkedOutAt(self, shown: _ShownWorkflow) -> str | None:
        # Deleting the lock's owner frees the lock but leaves its time behind.
        since = shown.workflow.checked_out_at
        return iso_utc(since) if since and shown.workflow.checked_out_by_id else None

    def get_capabilities(self, shown: _ShownWorkflow) -> dict[str, bool]:
        return capabilities(shown.reader)


class WorkflowRowSerializer(_SharedFields):
    hasManualTriggerParameters = serializers.BooleanField(source="workflow.latest.has_parameters")


class WorkflowSerializer(_SharedFields):
    definitionJson = serializers.SerializerMethodField()

    def get_definitionJson(self, shown: _ShownWorkflow) -> str:
        latest = shown.workflow.latest
        return (
            latest.definition_json if can_edit(shown.reader) else compact(mask_definition(latest.definition))
        )


def show_workflow_rows(reader: User, ids: Sequence[uuid.UUID]) -> list[dict[str, Any]]:
    """In the order given, without those that have been deleted meanwhile."""
    rows = WorkflowRowSerializer()
    return [rows.to_representation(shown) for shown in _load(reader, ids, "latest_version__definition_json")]


def show_workflow(reader: User, workflow_id: uuid.UUID) -> dict[str, Any]:
    for shown in _load(reader, [workflow_id]):
        return WorkflowSerializer().to_representation(shown)
    raise NotFound("This workflow has been deleted.")


def _load(reader: User, ids: Sequence[uuid.UUID], *left_out: str) -> list[_ShownWorkflow]:
    workflows = (
        Workflow.objects.select_related(*_RELATED)
        .defer("published_version__definition_json", *left_out)
        .in_bulk(ids)
    )
    runs = recent_runs(reader, ids)
    return [_ShownWorkflow(workflows[pk], runs[pk], reader) for pk in ids if pk in workflows and pk in runs]
