"""What the routes for runs accept."""

from typing import Any

from django.db.models import F
from django.db.models.functions import Coalesce, Lower
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from executions.states import Status
from nodepilot.core.api.fields import AnyJson, Choice, Guid, Seconds
from nodepilot.core.api.inputs import StartInput
from nodepilot.core.api.pages import PageQuery, SortKey

# The databases disagree about where null sorts, so no key here can be null.
_ADMITTED = Coalesce("admitted_at", "completed_at", "created_at")
SORT_KEYS: dict[str, SortKey] = {
    # When the run was asked for: that has an index, and does not change while a client turns pages.
    "started": F("created_at"),
    "duration": Coalesce("completed_at", _ADMITTED) - _ADMITTED,
    "status": F("status"),
    "workflow": Lower("workflow__name"),
    "trigger": Lower("triggered_by"),
}


class ExecutionPageQuery(PageQuery):
    workflowId = Guid(default=None)
    parentId = Guid(default=None, help_text="The child runs of this one. Only so are loop bodies listed.")
    activeOnly = serializers.BooleanField(default=False)
    terminalOnly = serializers.BooleanField(default=False)
    status = Choice(Status, default=None)
    includePayloads = serializers.BooleanField(default=True)
    exactTotal = serializers.BooleanField(default=False, help_text="Count every match of a search.")
    pageSize = serializers.IntegerField(min_value=1, default=100)
    sortBy = Choice(SORT_KEYS, default="started")


@extend_schema_field(OpenApiTypes.OBJECT)
class NamedValues(AnyJson):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, dict):
            raise serializers.ValidationError("Must be an object of names and values.")
        return data

    def to_representation(self, value: Any) -> Any:
        return value


class ExecuteBody(StartInput):
    parameters = NamedValues(allow_null=True, default=None)
    timeoutSeconds = Seconds(allow_null=True, default=None)
    draft = serializers.BooleanField(allow_null=True, default=False)
    debug = serializers.BooleanField(allow_null=True, default=False)
    expectedVersion = serializers.IntegerField(
        allow_null=True, default=None, help_text="The version that you mean. 409 if another would run."
    )
