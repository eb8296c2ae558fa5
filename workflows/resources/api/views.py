"""What the routes of calendars, model profiles, skills and MCP servers share."""

import uuid
from typing import TypeVar

from django.db.models import Model, QuerySet
from rest_framework import serializers

from nodepilot.core.api.inputs import Input
from nodepilot.core.errors import NotFound

M = TypeVar("M", bound=Model)


class SwitchBody(Input):
    enabled = serializers.BooleanField()


def one_of(visible: QuerySet[M], pk: uuid.UUID) -> M:
    found = visible.filter(pk=pk).first()
    if found is None:
        raise NotFound(f"There is no {visible.model._meta.verbose_name} {pk}.")
    return found
