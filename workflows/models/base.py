"""What the models with a name share."""

import uuid
from typing import TypeVar, cast

from django.db import models
from django.db.models.functions import Lower

from nodepilot.core.fields import SafeTextField

M = TypeVar("M", bound=models.Model)


class NamedModel(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    name = models.CharField(max_length=200)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


def named(rows: models.QuerySet[M], name: str) -> M | None:
    """For models whose names are unique whatever their case."""
    wanted = Lower(models.Value(name.strip(), SafeTextField()))
    return cast("M | None", rows.alias(lower_name=Lower("name")).filter(lower_name=wanted).first())


class NamedQuerySet(models.QuerySet[M]):
    def named(self, name: str) -> M | None:
        return named(self, name)
