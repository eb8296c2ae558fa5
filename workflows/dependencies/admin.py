"""The "Used by" section of a page, and the box that confirms a change in spite of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

from django import forms
from django.db.models import Model
from django.http import HttpRequest
from django.urls import reverse

from workflows.admin.access import rights_of
from workflows.admin.state import workflow_url
from workflows.definition.problems import shorten
from workflows.dependencies.guard import InUse
from workflows.dependencies.relations import Related, Relations, is_published
from workflows.models.dependency import Dependency

_MOST_ROWS = 100
_MOST_PLACES = 20


def used_by_section(request: HttpRequest, row: Model, *, deleting: bool = False) -> dict[str, Any]:
    """What admin/parts/used_by.html and admin/delete.html take as `used_by`."""
    relations = Relations(rights_of(request))
    return section_of((relations.losses(row) if deleting else []) + relations.all_users(row))


def section_of(users: Sequence[Related]) -> dict[str, Any]:
    visible = [each for each in users if each.is_visible]
    return {
        "rows": [_row(each) for each in visible[:_MOST_ROWS]],
        "more": len(visible[_MOST_ROWS:]),
        "hidden": len(users) - len(visible),
        "is_live": any(each.is_live and each.depth == 1 for each in users),
    }


def is_confirmed(request: HttpRequest) -> bool:
    return "force" in request.POST


@contextmanager
def asking_to_confirm(form: forms.BaseForm) -> Iterator[None]:
    """The form's error then has the list, and a box to tick."""
    try:
        yield
    except InUse as refusal:
        form.used_by = section_of(refusal.users)  # type: ignore[attr-defined]
        form.add_error(None, f"Nothing was saved. {refusal.lead}.")


def _row(user: Related) -> dict[str, Any]:
    meta = user.row._meta
    return {
        "name": shorten(user.name),
        "noun": meta.verbose_name,
        "url": reverse(f"admin:{meta.app_label}_{meta.model_name}_change", args=[user.row.pk]),
        "how": user.how,
        "via": user.via and shorten(user.via.name),
        "places": [_place(each) for each in user.places[:_MOST_PLACES]],
        "more": len(user.places[_MOST_PLACES:]),
    }


def _place(place: Dependency) -> dict[str, Any]:
    outermost = quote(place.node.partition("/")[0], safe="")
    return {
        "label": shorten(place.label),
        "node": shorten(place.node),
        "field": shorten(place.field.removeprefix("config.")),
        "url": f"{workflow_url(place.workflow, 'designer')}?node={outermost}",
        "is_published": is_published(place),
        "is_disabled": not place.is_active,
    }
