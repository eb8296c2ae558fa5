"""What the workflow routes accept."""

from collections.abc import Mapping
from typing import Any

from django.db.models import F
from django.db.models.functions import Lower
from rest_framework import serializers

from nodepilot.core.api.fields import AnyJson, Choice, Text
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.pages import PageQuery, SortKey
from workflows.api.folders import FolderId
from workflows.verbs.editing import Draft, parse_definition

SORT_KEYS: dict[str, SortKey] = {
    "updated": F("updated_at"),
    "created": F("created_at"),
    "name": Lower("name"),
    "status": F("is_enabled"),
    "activities": F("latest_version__activity_count"),
}


class FolderQuery(Input):
    folderId = FolderId()


class WorkflowPageQuery(PageQuery, FolderQuery):
    pageSize = serializers.IntegerField(min_value=1, default=50)
    sortBy = Choice(SORT_KEYS, default="updated")


class ImportQuery(FolderQuery):
    name = Text(default="Imported workflow")


class VersionBody(Input):
    version = serializers.IntegerField(allow_null=True, default=None)


class WorkflowBody(VersionBody):
    name = Text()
    description = Text(allow_null=True, default=None)
    definitionJson = Text()
    folderId = FolderId()


class ConcurrencyLimitBody(Input):
    maxConcurrentExecutions = AnyJson(allow_null=True)
    onLimit = AnyJson(allow_null=True, default=None)


def draft_from(body: Mapping[str, Any]) -> Draft:
    """`body` has the shape of a WorkflowBody."""
    return Draft(body["name"], parse_definition(body["definitionJson"]), body["description"] or "")
