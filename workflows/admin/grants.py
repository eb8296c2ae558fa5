"""The section that says who has which right on an object, and the address that changes it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.models import Group
from django.core.exceptions import ObjectDoesNotExist, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from nodepilot.core.admin.pages import View, actor_of, refusal_as_message
from nodepilot.core.admin.stale import held
from nodepilot.core.errors import Conflict, Forbidden, Refusal
from nodepilot.core.models import User
from workflows.admin.access import rights_of
from workflows.admin.folder_paths import folder_url, shown_path
from workflows.models import Folder, Workflow
from workflows.resources.registry import kind_of
from workflows.rights import Rights
from workflows.verbs.grants import Grant, Grantable, codenames_by_right, grant, grants_on, may_grant


@dataclass(frozen=True)
class GrantRow:
    grant: Grant
    folder_path: str = ""
    """Of the folder that it is inherited from, if the user may see that."""
    folder_url: str = ""

    @property
    def key(self) -> str:
        return _key(self.grant.holder)

    @property
    def is_group(self) -> bool:
        return isinstance(self.grant.holder, Group)


def grants_section(request: HttpRequest, subject: Grantable) -> dict[str, Any] | None:
    """What admin/parts/grants.html shows. None for those who may not grant."""
    rights = rights_of(request)
    is_free = not isinstance(subject, Workflow | Folder) and kind_of(type(subject)).is_free(subject)
    if is_free or not may_grant(rights, subject):
        return None
    own = [GrantRow(each) for each in grants_on(rights.user, subject)]
    taken = {row.key for row in own}
    candidates: dict[str, Iterable[User | Group]] = {
        "Groups": Group.objects.order_by("name"),
        "Users": User.objects.filter(is_active=True).order_by("username"),
    }
    return {
        "url": _url(subject, "grant"),
        "kind": subject._meta.model_name,
        "rights": list(codenames_by_right(subject)),
        "own": own,
        "inherited": _inherited(rights, subject),
        "candidates": {
            heading: [(_key(each), str(each)) for each in holders if _key(each) not in taken]
            for heading, holders in candidates.items()
        },
    }


def grant_view(find: Callable[[HttpRequest, UUID], Grantable]) -> View:
    @require_POST
    def change_grant(request: HttpRequest, pk: UUID) -> HttpResponse:
        actor, subject = actor_of(request), find(request, pk)
        if not may_grant(rights_of(request), subject):
            raise Forbidden("You are not allowed to manage the rights on this.")
        with refusal_as_message(request), held(request, subject):
            holder = _holder(request.POST.get("holder", ""))
            right = None if "remove" in request.POST else request.POST.get("right", "")
            if right and "was" in request.POST:
                _require_unchanged(subject, holder, request.POST["was"], right)
            grant(actor, subject, holder, right)
            done = f"{holder} may now {right} it." if right else f"Removed the grant of {holder}."
            messages.success(request, done)
        # People can take their own last right away.
        if isinstance(subject, Workflow | Folder) and not Rights(actor).level(subject):
            return redirect("admin:index")
        return redirect(_url(subject, "change"))

    return change_grant


def _require_unchanged(subject: Grantable, holder: User | Group, was: str, chosen: str) -> None:
    """`was` is the holder's right as the page showed it. Taking a right away undoes nobody's care."""
    now = next((each.right for each in grants_on(None, subject) if each.holder == holder), "")
    if now not in (was, chosen):
        what = f"was set to '{now}'" if now else "was removed"
        raise Conflict(
            f"Nothing was saved, because the grant of {holder} {what} after you opened the page. "
            f"Choose '{chosen}' again if you still mean it."
        )


def _inherited(rights: Rights, subject: Grantable) -> list[GrantRow]:
    if not isinstance(subject, Workflow | Folder):
        return []
    above = subject.folder_id if isinstance(subject, Workflow) else subject.parent_id
    # Whoever manages an object must know who can reach it, even without managing the folders above.
    return [
        GrantRow(each, shown_path(rights, folder.pk), folder_url(folder.pk))
        for folder in rights.tree.lineage(above)
        for each in grants_on(None, folder)
    ]


def _key(holder: User | Group) -> str:
    return f"{'group' if isinstance(holder, Group) else 'user'}:{holder.pk}"


def _holder(key: str) -> User | Group:
    kind, _, pk = key.partition(":")
    with suppress(ValueError, ValidationError, ObjectDoesNotExist):
        return Group.objects.get(pk=int(pk)) if kind == "group" else User.objects.get(pk=pk)
    raise Refusal("Choose a user or a group.")


def _url(subject: Grantable, page: str) -> str:
    return reverse(f"admin:{subject._meta.app_label}_{subject._meta.model_name}_{page}", args=[subject.pk])
