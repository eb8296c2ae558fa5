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

from django.db.models import Model, Q, QuerySet
from guardian.models import GroupObjectPermission, UserObjectPermission

from nodepilot.core.errors import Forbidden, NotFound
from nodepilot.core.models import User
from workflows.models import Folder, Workflow
from workflows.models.folder import FolderTree
from workflows.resources.registry import all_kinds, kind_of

M = TypeVar("M", bound=Model)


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

    def holds(self, level: Level, subject: Workflow | Folder) -> bool:
        """Reads no grants if the user's role is enough."""
        return level <= self._everywhere or level <= self.level(subject)

    def require(self, level: Level, subject: Workflow | Folder, doing: str) -> None:
        """What the user may not see does not exist for them."""
        if not self.holds(Level.VIEW, subject):
            raise NotFound(f"There is no such {subject._meta.verbose_name}.")
        if not self.holds(level, subject):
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

    def may(self, action: str, model: type[Model]) -> bool:
        """A permission on all resources of a kind."""
        meta = model._meta
        return self.user is None or self.user.has_perm(f"{meta.app_label}.{action}_{meta.model_name}")

    def require_to(self, action: str, model: type[Model]) -> None:
        if not self.may(action, model):
            raise Forbidden(f"You are not allowed to {kind_of(model).doing(action)}.")

    def may_use(self, resource: Model) -> bool:
        """Of a kind without grants, people are offered all that they see and that is enabled."""
        kind = kind_of(type(resource))
        if kind.hides_disabled and not resource.serializable_value("is_enabled"):
            return False
        if not kind.is_grantable:
            return self.may("view", kind.model)
        if kind.is_free(resource) or self.may("use", kind.model):
            return True
        return resource.pk in self._grants[kind.codename("use")]

    def require_use(self, resource: Model) -> None:
        if not self.may_use(resource):
            name = f"'{resource}'" if self.may("view", type(resource)) else "that this needs"
            raise Forbidden(f"You are not allowed to use the {resource._meta.verbose_name} {name}.")

    def sees_all(self, model: type[Model]) -> bool:
        return self.may("view", model) or (kind_of(model).is_grantable and self.may("use", model))

    def visible(self, model: type[M]) -> QuerySet[M]:
        """Whoever may use a resource may see it."""
        kind = kind_of(model)
        if self.sees_all(model):
            return kind.rows()
        return kind.rows().filter(pk__in=self._grants[kind.codename("use")] if kind.is_grantable else ())

    def readable(self, model: type[M]) -> QuerySet[M]:
        """What the kind's own pages and routes show. Without grants, they take the right to view."""
        kind = kind_of(model)
        if not kind.is_grantable:
            self.require_to("view", model)
        if kind.hides_disabled and not self.may("change", model):
            return self.visible(model).filter(is_enabled=True)
        return self.visible(model)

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
        uses = [kind.codename("use") for kind in all_kinds() if kind.is_grantable]
        ours = Q(content_type__app_label="workflows") | Q(permission__codename__in=uses)
        own = UserObjectPermission.objects.filter(ours, user=self.user).values_list(*columns)
        shared = GroupObjectPermission.objects.filter(ours, group__user=self.user).values_list(*columns)
        for codename, object_pk in own.union(shared):
            grants[codename].add(UUID(object_pk))
        for model_name in ("workflow", "folder"):
            for higher, lower in pairwise(reversed(GRANTABLE)):
                grants[lower.codename(model_name)] |= grants[higher.codename(model_name)]
        return grants
