"""Paging for tables that are too large to count."""

from functools import cached_property
from typing import Any, cast

from django.core.paginator import Paginator
from django.db.models import QuerySet


class BoundedPaginator(Paginator[Any]):
    """Pages through the first rows only. Filters reach the others."""

    most = 10_000

    @cached_property
    def count(self) -> int:
        return cast(QuerySet[Any], self.object_list).order_by().values("pk")[: self.most].count()

    @property
    def is_cut(self) -> bool:
        return self.count == self.most
