"""Granting rights on single objects, with django-guardian."""

from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import Group
from django.contrib.contenttypes.models import ContentType
from django.db import transaction
from django.db.models import Model, QuerySet
from guardian.models import GroupObjectPermission, UserObjectPermission
from guardian.shortcuts import assign_perm

from nodepilot.core import audit
from nodepilot.core.errors import Forbidden, field_refusal
from nodepilot.core.models import User
from workflows.models import Folder, Workflow
from workflows.rights import GRANTABLE, Level, Rights
from workflows.verbs.saving import stored_state

Grantable = Model
"""A workflow, a folder, or a resource of a kind that has grants."""


@dataclass(frozen=True)
class Grant:
    holder: User | Group
    right: str


def codenames_by_right(subject: Grantable) -> dict[str, str]:
    """view, run, edit and manage on workflows and folders; use on the rest."""
    model_name = str(subject._meta.model_name)
    if isinstance(subject, Workflow | Folder):
        return {level.name.lower(): level.codename(model_name) for level in GRANTABLE}
    return {"use": f"use_{model_name}"}


def may_grant(rights: Rights, subject: Grantable) -> bool:
    if isinstance(subject, Workflow | Folder):
        return rights.level(subject) is Level.MANAGE
    return rights.has("grant_use")


def grants_on(actor: User | None, subject: Grantable) -> list[Grant]:
    """Those made on the object itself, groups first."""
    _require_may_grant(actor, subject)
    right_of = {codename: right for right, codename in codenames_by_right(subject).items()}
    return [
        Grant(getattr(row, holder), right_of[row.permission.codename])
        for holder, order in (("group", "group__name"), ("user", "user__username"))
        for row in _rows(holder, subject).select_related(holder, "permission").order_by(order)
        if row.permission.codename in right_of
    ]


@transaction.atomic
def grant(actor: User | None, subject: Grantable, holder: User | Group, right: str | None) -> None:
    """Replace what the holder was granted on the object. None takes it away."""
    _require_may_grant(actor, subject)
    # The lock keeps two grants at once from both staying.
    stored_state(subject)
    codenames = codenames_by_right(subject)
    if right is not None and right not in codenames:
        raise field_refusal("right", f"must be one of {', '.join(codenames)}.")
    kind = "group" if isinstance(holder, Group) else "user"
    rows = _rows(kind, subject).filter(**{kind: holder})
    held = set(rows.values_list("permission__codename", flat=True))
    earlier = "".join(f"{each} → " for each, codename in codenames.items() if codename in held)
    rows.delete()
    if right:
        assign_perm(codenames[right], holder, subject)
    audit.record(
        actor,
        "right.grant" if right else "right.revoke",
        subject,
        f"{kind} {holder}: {earlier}{right or 'none'}",
    )


def forget_grants(instance: Model, **_: Any) -> None:
    """django-guardian's rows have no foreign key to what they are about."""
    for kind in ("user", "group"):
        _rows(kind, instance).delete()


def _rows(kind: str, subject: Model) -> QuerySet[Any]:
    model = GroupObjectPermission if kind == "group" else UserObjectPermission
    content_type = ContentType.objects.get_for_model(subject)
    rows: QuerySet[Any] = model.objects.filter(content_type=content_type, object_pk=str(subject.pk))
    return rows


def _require_may_grant(actor: User | None, subject: Grantable) -> None:
    rights = Rights(actor)
    if isinstance(subject, Workflow | Folder):
        rights.require(Level.MANAGE, subject, "manage the rights on this")
    elif not may_grant(rights, subject):
        raise Forbidden("You are not allowed to manage the rights on this.")
