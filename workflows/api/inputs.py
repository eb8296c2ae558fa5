"""What the workflow routes accept."""

from collections.abc import Mapping
from typing import Any

from django.db.models import F
from django.db.models.functions import Lower
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from nodepilot.core.api.fields import AnyJson, Choice, Guid, Text
from nodepilot.core.api.inputs import Input
from nodepilot.core.api.pages import PageQuery, SortKey
from workflows.models import Workflow
from workflows.models.workflow import MOST_CONCURRENT_EXECUTIONS
from workflows.verbs.editing import Draft, parse_definition

SORT_KEYS: dict[str, SortKey] = {
    "updated": F("updated_at"),
    "created": F("created_at"),
    "name": Lower("known_name"),
    "status": F("is_enabled"),
    "activities": F("latest_version__activity_count"),
}


class FolderQuery(Input):
    folderId = Guid(default=None)


class WorkflowPageQuery(PageQuery, FolderQuery):
    sortBy = Choice(SORT_KEYS, default="updated")


class VersionBody(Input):
    version = serializers.IntegerField(
        allow_null=True, default=None, help_text="The version that you saw. 409 if there is a newer one."
    )
    expectedVersion = serializers.IntegerField(
        allow_null=True, default=None, help_text="The same. It wins over `version`."
    )

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        """Clients that send a whole workflow back have a `version` too, which may be older."""
        return body if body["expectedVersion"] is None else body | {"version": body["expectedVersion"]}


class BreakLockBody(Input):
    checkedOutByUserId = Guid(
        allow_null=True, default=None, help_text="The holder that you saw. 409 if it is another by now."
    )


class _Content(Input):
    name = Text()
    description = Text(allow_null=True, default=None)
    definitionJson = Text(help_text="`{nodes, edges}` as a JSON string.")
    changeNote = Text(allow_null=True, default=None, help_text="Shown in the list of versions.")


class NewWorkflowBody(_Content):
    folderId = Guid(allow_null=True, default=None, help_text="Null means the root.")


class WorkflowBody(_Content, VersionBody):
    pass


class RollbackBody(VersionBody):
    reason = Text(allow_null=True, default=None)


class MoveBody(Input):
    folderId = Guid()


@extend_schema_field({"type": "integer", "minimum": 1, "maximum": MOST_CONCURRENT_EXECUTIONS})
class _Limit(AnyJson):
    pass


@extend_schema_field({"type": "string", "enum": [*Workflow.OnLimit.values, None]})
class _OnLimit(AnyJson):
    pass


class ExpectedLimit(Input):
    """As the caller last read them. If they have changed since, the answer is 409."""

    maxConcurrentExecutions = _Limit(allow_null=True)
    onLimit = _OnLimit()


class ConcurrencyLimitBody(Input):
    maxConcurrentExecutions = _Limit(allow_null=True)
    onLimit = _OnLimit(allow_null=True, default=None)
    expected = ExpectedLimit(allow_null=True, default=None)


def draft_from(body: Mapping[str, Any]) -> Draft:
    """`body` has the shape of a WorkflowBody or a NewWorkflowBody."""
    definition = parse_definition(body["definitionJson"])
    return Draft(body["name"], definition, body["description"] or "", body["changeNote"] or "")
