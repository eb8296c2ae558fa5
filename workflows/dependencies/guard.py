"""No change may give a published workflow's text another meaning, unless it is confirmed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import Model

from nodepilot.core import audit
from nodepilot.core.errors import Conflict
from nodepilot.core.models import User
from workflows.definition.problems import shorten
from workflows.dependencies.callers import callers_left_behind
from workflows.dependencies.meanings import Meanings, live_candidates, resource_kinds
from workflows.dependencies.relations import Related, Relations, is_live, is_published
from workflows.models import Workflow
from workflows.models.dependency import Dependency
from workflows.resources.registry import Kind
from workflows.rights import Rights

_MOST_NAMED = 5
_MOST_LISTED = 200


class InUse(Conflict):
    code = "IN_USE"

    def __init__(self, lead: str, users: Sequence[Related]) -> None:
        self.lead, self.users = lead, users
        shown = [each for each in users if each.is_visible]
        super().__init__(
            f"{lead}: {_in_words(users)}. Change those first, or confirm it on its page or with ?force=true.",
            usedBy=[as_json(each) for each in shown[:_MOST_LISTED]],
            total=len(users),
            hidden=len(users) - len(shown),
        )


def require_unused(actor: User | None, row: Model, *, force: bool) -> None:
    """Before the row is deleted."""
    relations = Relations(Rights(actor))
    users = [each for each in relations.used_by(row) if each.is_live] + relations.losses(row)
    _refuse_unless(force, actor, row, f"'{row}' is in use", users)


@contextmanager
def keeping_meanings(actor: User | None, row: Model, *, force: bool) -> Iterator[None]:
    """Around what saves the row as it is set. It undoes a change that alters what a step means.

    Comparing before with after covers a rename, a namesake and a new host name alike.
    """
    was_new = row._state.adding
    try:
        with transaction.atomic():
            stored = type(row)._default_manager.filter(pk=row.pk)
            places = live_candidates(row, *stored)
            meanings = Meanings()
            published = row.published_version if isinstance(row, Workflow) else None
            before = [(each, meanings.of(each)) for each in places if each.workflow != row]
            yield
            meanings, kinds = Meanings(), resource_kinds()
            upset = [
                each for each, was in before if kinds.get(each.kind, Kind).upsets(was, meanings.of(each))
            ]
            lead = "This would break or redirect steps of published workflows"
            if published and isinstance(row, Workflow) and (left := callers_left_behind(row, published)):
                upset += [each for each in left if each not in upset]
                lead += ", which rely on an input or a returned value that this version lacks"
            users = Relations(Rights(actor)).workflows_with(upset)
            _refuse_unless(force, actor, row, lead, users)
    except InUse:
        row._state.adding = was_new
        raise


def _refuse_unless(force: bool, actor: User | None, row: Model, lead: str, users: list[Related]) -> None:
    if users and not force:
        raise InUse(lead, users)
    if users:
        audit.record(actor, "dependency.force", row, f"in spite of {_in_words(users)}")


def _in_words(users: Sequence[Related]) -> str:
    visible = [each for each in users if each.is_visible]
    words = [_one_in_words(each) for each in visible[:_MOST_NAMED]]
    if len(visible) > _MOST_NAMED:
        words.append(f"{len(visible) - _MOST_NAMED:,} more")
    if hidden := len(users) - len(visible):
        words.append(f"{hidden:,} that you may not see")
    return "; ".join(words)


def _one_in_words(user: Related) -> str:
    nodes = list(dict.fromkeys(f"'{shorten(each.node)}'" for each in user.places if is_live(each)))
    where = user.how or f"node {', '.join(nodes[:_MOST_NAMED])}{', …' * (len(nodes) > _MOST_NAMED)}"
    return f"{user.row._meta.verbose_name} '{shorten(user.name)}' ({where})"


def as_json(related: Related) -> dict[str, Any]:
    return {
        "kind": related.kind,
        "id": str(related.row.pk),
        "name": related.name,
        "depth": related.depth,
        "via": str(related.via.row.pk) if related.via else None,
        "how": related.how or None,
        "places": [place_as_json(each) for each in related.places],
    }


def place_as_json(place: Dependency) -> dict[str, Any]:
    return {
        "workflowId": str(place.workflow_id),
        "version": place.serializable_value("number"),
        "isPublished": is_published(place),
        "nodeId": place.node,
        "nodeLabel": place.label,
        "field": place.field or None,
        "isDisabled": not place.is_active,
    }
