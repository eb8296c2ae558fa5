"""The Page that long lists come in."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from django.db.models import Expression, F, QuerySet
from rest_framework import serializers

from nodepilot.core.api.fields import Choice, SearchText
from nodepilot.core.api.inputs import Input

MOST_PAGE_SIZE = 200

SortKey = F | Expression


class PageQuery(Input):
    page = serializers.IntegerField(min_value=1, max_value=2**31 - 1, default=1)
    pageSize = serializers.IntegerField(min_value=1, default=50)
    search = SearchText(default="")
    sortDir = Choice(["asc", "desc"], default="desc")


class PageSerializer(serializers.Serializer[None]):
    """Each list adds its own `items`."""

    page = serializers.IntegerField()
    pageSize = serializers.IntegerField()
    total = serializers.IntegerField()
    totalPages = serializers.IntegerField()


def page_of(
    rows: QuerySet[Any],
    query: Mapping[str, Any],
    sort_key: SortKey,
    show: Callable[[Sequence[uuid.UUID]], list[dict[str, Any]]],
) -> dict[str, Any]:
    """Only ids are sorted and skipped. `show` then loads what this one page needs."""
    size = page_size(query)
    first = (query["page"] - 1) * size
    total = rows.count()
    # The id breaks ties, so that no row turns up on two pages.
    order = (sort_key.desc(), "-pk") if query["sortDir"] == "desc" else (sort_key.asc(), "pk")
    ids = list(rows.order_by(*order).values_list("pk", flat=True)[first : min(first + size, total)])
    return page_with(show(ids), query, total)


def page_size(query: Mapping[str, Any]) -> int:
    return int(min(query["pageSize"], MOST_PAGE_SIZE))


def page_with(items: list[dict[str, Any]], query: Mapping[str, Any], total: int) -> dict[str, Any]:
    size = page_size(query)
    return {
        "items": items,
        "page": query["page"],
        "pageSize": size,
        "total": total,
        "totalPages": -(-total // size),
    }
