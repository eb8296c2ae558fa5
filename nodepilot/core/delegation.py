"""Whoever manages accounts hands out only rights that they hold, and touches only accounts that hold no more.

Setting a user's password is as good as having that user's rights, and so is joining a group.
"""

from collections.abc import Iterable
from functools import cached_property

from django.contrib.auth.models import Group, Permission
from django.db.models import Q, QuerySet
from guardian.models import GroupObjectPermission, UserObjectPermission

from nodepilot.core.models import User

# An app label, a codename and an object's id.
Grant = tuple[str, str, str]
_GRANT = ("content_type__app_label", "permission__codename", "object_pk")


class Delegation:
    """The permissions, groups and users that lie within one user's own rights."""

    def __init__(self, actor: User) -> None:
        self.actor = actor

    def permissions(self) -> QuerySet[Permission]:
        return Permission.objects.all() if self.actor.is_superuser else _permissions_of(self.actor)

    def groups(self) -> QuerySet[Group]:
        if self.actor.is_superuser:
            return Group.objects.all()
        grants = GroupObjectPermission.objects.values_list("group", *_GRANT)
        granted_more = {row[0] for row in grants if not self._holds([row[1:]])}
        return Group.objects.exclude(permissions__in=self._lacking()).exclude(pk__in=granted_more)

    def covers(self, holder: User | Group) -> bool:
        if isinstance(holder, Group):
            return self.groups().filter(pk=holder.pk).exists()
        if self.actor.is_superuser:
            return True
        # From the tables, since Django reports no permissions for a user who is inactive for now.
        holds_more = _permissions_of(holder).filter(pk__in=self._lacking()).exists()
        return not holder.is_superuser and not holds_more and self._holds(_grants_of(holder))

    def _lacking(self) -> QuerySet[Permission]:
        return Permission.objects.exclude(pk__in=self.permissions())

    def _holds(self, grants: Iterable[Grant]) -> bool:
        return all(self._holds_everywhere(grant) or grant in self._own_grants for grant in grants)

    def _holds_everywhere(self, grant: Grant) -> bool:
        app_label, codename, _ = grant
        # A grant on a folder is a right on the workflows in it.
        return self.actor.has_perm(f"{app_label}.{codename.replace('_folder', '_workflow')}")

    @cached_property
    def _own_grants(self) -> set[Grant]:
        return _grants_of(self.actor)


def _permissions_of(user: User) -> QuerySet[Permission]:
    own, shared = user.user_permissions.all(), Permission.objects.filter(group__user=user)
    return Permission.objects.filter(Q(pk__in=own) | Q(pk__in=shared))


def _grants_of(user: User) -> set[Grant]:
    own = UserObjectPermission.objects.filter(user=user).values_list(*_GRANT)
    return set(own.union(GroupObjectPermission.objects.filter(group__user=user).values_list(*_GRANT)))
