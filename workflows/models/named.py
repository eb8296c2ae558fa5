from typing import TypeVar, cast

from django.db import models
from django.db.models.functions import Lower

from nodepilot.core.fields import SafeTextField

M = TypeVar("M", bound=models.Model)


class NamedQuerySet(models.QuerySet[M]):
    """For models whose names are unique whatever their case."""

    def named(self, name: str) -> M | None:
        wanted = Lower(models.Value(name.strip(), SafeTextField()))
        return cast("M | None", self.alias(lower_name=Lower("name")).filter(lower_name=wanted).first())
