"""Who may do what. Admin, API, verbs and the engine all ask here, so that they cannot disagree.

A right comes from a permission on the whole model, as the built-in groups have, or from a django-guardian
grant on a workflow, on a folder above it, or on the thing to be used.
"""

from collections import defaultdict
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import TypeVar
from uuid import UUID

from django.db.models import Q, QuerySet
from guardian.models import GroupObjectPermission, UserObjectPermission

from nodepilot.core.errors import Forbidden, NotFound
from nodepilot.core.models import User
from workflows.models import Credential, Folder, GlobalVariable, Machine, Workflow
from workflows.models.connection import Connection
from workflows.models.folder import FolderTree

Usable = Machine | Credential | GlobalVariable | Connection
U = TypeVar("U", Machine, Credential, GlobalVariable, Connection)


class Level(IntEnum):
    """On a workflow or folder. Each includes those before it."""

    NONE = 0
    VIEW = 1
    RUN = 2
    EDIT = 3
    MANAGE = 4

    def codename(self, model_name: str) -> str:
        return f"{'change' if self is Level.EDIT else self.name.lower()}_{model_name}"


GRANTABLE = (Level.VIEW, Level.RUN, Level.EDIT, Level.MANAGE)


class Rights:
    """One user's rights, read in a few queries when first needed. Make a new one for each request.

    No user means the command line or the system itself, which may do anything.
    """

    def __init__(self, user: User | None) -> None:
        self.user = user
        self.tree = FolderTree()

    def has(self, codename: str) -> bool:
        """A permission of this app on the whole model."""
        return self.user is None or self.user.has_perm(f"workflows.{codename}")

    def level(self, subject: Workflow | Folder) -> Level:
        if isinstance(subject, Folder):
            return self.level_at(subject.pk)
        return self.level_at(subject.folder_id, subject.pk)

    def level_at(self, folder_id: UUID, workflow_id: UUID | None = None) -> Level:
        for level in reversed(GRANTABLE):
            if level <= self._everywhere or workflow_id in self._granted(level, "workflow"):
                return level
            if folder_id in self._folders_with[level]:
                return level
        return Level.NONE

    def require(self, level: Level, subject: Workflow | Folder, doing: str) -> None:
        """What the user may not see does not exist for them."""
        held = self.level(subject)
        if held is Level.NONE:
            raise NotFound(f"There is no such {subject._meta.verbose_name}.")
        if held < level:
            raise Forbidden(f"You are not allowed to {doing}.")

    def workflows(self, level: Level = Level.VIEW) -> QuerySet[Workflow]:
        return Workflow.objects.filter(self.workflow_filter(level))

    def workflow_filter(self, level: Level = Level.VIEW, through: str = "") -> Q:
        """`through` is the path to the workflow from another model, such as "workflow__"."""
        if level <= self._everywhere:
            return Q()
        by_folder = Q((f"{through}folder_id__in", self._folders_with[level]))
        return by_folder | Q((f"{through}pk__in", self._granted(level, "workflow")))

    def folders(self, level: Level = Level.VIEW) -> QuerySet[Folder]:
        everything = Folder.objects.all()
        return (
            everything if level <= self._everywhere else everything.filter(pk__in=self._folders_with[level])
        )

    def may_use(self, subject: Usable) -> bool:
        if isinstance(subject, GlobalVariable) and not subject.is_secret:
            return True
        return self.may_use_id(type(subject), subject.pk)

    def may_use_id(self, model: type[Usable], pk: UUID) -> bool:
        codename = f"use_{model._meta.model_name}"
        return self.has(codename) or pk in self._grants[codename]

    def require_use(self, subject: Usable) -> None:
        if not self.may_use(subject):
            name = f"'{subject}'" if self.has(f"view_{subject._meta.model_name}") else "that this needs"
            raise Forbidden(f"You are not allowed to use the {subject._meta.verbose_name} {name}.")

    def visible(self, model: type[U]) -> QuerySet[U]:
        """Whoever may use a thing may see it."""
        name, everything = model._meta.model_name, model._default_manager.all()
        if self.has(f"view_{name}") or self.has(f"use_{name}"):
            return everything
        return everything.filter(pk__in=self._grants[f"use_{name}"])

    @property
    def may_run_on_server(self) -> bool:
        return self.has("run_on_server")

    @cached_property
    def _everywhere(self) -> Level:
        return max((level for level in GRANTABLE if self.has(level.codename("workflow"))), default=Level.NONE)

    @cached_property
    def _folders_with(self) -> dict[Level, set[UUID]]:
        return {level: self.tree.at_or_below(self._granted(level, "folder")) for level in GRANTABLE}

    def _granted(self, level: Level, model_name: str) -> set[UUID]:
        return self._grants[level.codename(model_name)]

    @cached_property
    def _grants(self) -> dict[str, set[UUID]]:
        """The ids of the objects on which each permission is granted, or implied by a higher one."""
        grants: dict[str, set[UUID]] = defaultdict(set)
        if self.user is None or not self.user.is_active:
            return grants
        columns = ("permission__codename", "object_pk")
        ours = {"content_type__app_label": "workflows"}
        own = UserObjectPermission.objects.filter(user=self.user, **ours).values_list(*columns)
        shared = GroupObjectPermission.objects.filter(group__user=self.user, **ours).values_list(*columns)
        for codename, object_pk in own.union(shared):
            grants[codename].add(UUID(object_pk))
        for model_name in ("workflow", "folder"):
            for higher, lower in pairwise(reversed(GRANTABLE)):
                grants[lower.codename(model_name)] |= grants[higher.codename(model_name)]
        return grants
