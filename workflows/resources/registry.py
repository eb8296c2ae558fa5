"""The kinds of resource. Rights, pages, routes, pickers, exports and imports derive from a declaration."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.contrib.auth import get_permission_codename
from django.db.models import CharField, Field, Model, QuerySet
from django.utils.module_loading import import_string
from pydantic.alias_generators import to_camel, to_snake

from nodepilot.core.changes import values_of
from nodepilot.core.fields import SecretField
from nodepilot.core.models import User
from nodepilot.core.roles import ROLES
from workflows.definition.catalog import Manner
from workflows.definition.picks import KINDS_BY_ID, IdKind
from workflows.definition.slots import as_guid
from workflows.definition.values import Json, to_text
from workflows.models.base import named

M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Meaning:
    """What a name in a step stands for at this moment."""

    row: Model | None = None
    otherwise: str = ""
    """What else it reaches or depends on, such as a country's holidays for a calendar."""

    @property
    def works(self) -> bool:
        return bool(self.row or self.otherwise)


class Kind(Generic[M]):
    """A kind of resource. Its model has a UUID as its `id`, a `name`, and a `SecretField` for each secret.

    If the model has the permission `use_MODEL`, publishing a workflow that names a row takes that right,
    which can also be granted on single rows.
    """

    model: type[M]
    route: str
    """Its address below /api/."""

    name = ""
    """As in `Pick("machine")` and in exports. Empty if no setting of a step names one."""
    by_name = False
    """Steps name a row by its name, which means the same everywhere. An id is rebound on import."""
    hides_disabled = False
    """A row without `is_enabled` cannot be used, and only those who could enable it see it."""

    roles: Mapping[str, Sequence[str]] = {"Operator": ("view", "use")}
    """What the built-in groups may do. The group Admin may do everything."""
    wording: Mapping[str, str] = {}
    """By action, the end of "You are not allowed to …", where the usual one does not fit."""

    area = "Resources"
    position = 100
    """Its place in the navigation: the area, and the order among all kinds."""
    verb = "workflows.resources.verbs.save_resource"
    admin = "workflows.resources.admin.ResourceAdmin"
    api = "workflows.resources.api.views.FullViewSet"
    """What saves it, and the classes of its pages and routes. They are only named, so may lie anywhere."""

    matched_by = "name"
    """What an import compares, in words. It describes `identify`."""

    def rows(self) -> QuerySet[M]:
        return self.model._default_manager.all()

    def save(self, actor: User | None, row: M, **given: Any) -> None:
        import_string(self.verb)(actor, row, **given)

    def find(self, written: str) -> M | None:
        """The row that a step's setting names."""
        if self.by_name:
            return named(self.rows(), written)
        guid = as_guid(written)
        return self.rows().filter(pk=guid).first() if guid else None

    def names_of(self, row: M) -> Iterable[str]:
        """All the texts by which a step could name it."""
        return str(row.pk), row.serializable_value("name")

    def meaning(self, written: str, manner: Manner) -> Meaning:
        return Meaning(self.find(written))

    @staticmethod
    def upsets(before: Meaning, after: Meaning) -> bool:
        """Whether a change that does this to a published step must be confirmed."""
        return before.works and before != after

    def name_check(self, visible: QuerySet[M]) -> Callable[[str], bool]:
        """Tells for any number of names whether a step may use them here."""
        names = {name.lower() for name in visible.values_list("name", flat=True)}
        return lambda name: name.lower() in names

    def is_free(self, row: M) -> bool:
        """Whether anyone may use it."""
        return False

    def check_deletion(self, row: M) -> None:
        """Raises a Refusal if it must stay."""

    def audited(self, row: M) -> dict[str, object]:
        """By label, the values whose changes are audited. Wrap in `Unshown` what may hold a secret."""
        return values_of(row)

    def detail(self, row: M) -> str:
        """Tells namesakes apart in a picker."""
        return ""

    def identify(self, row: M) -> Mapping[str, str]:
        """What an export says besides the name: any of `identity`, `version` and `sha256`."""
        return {}

    def likeness(self, identity: str) -> str:
        """The part of an identity for which an import suggests a row that does not match."""
        return identity

    def from_listing(self, listed: Mapping[str, Json]) -> M:
        """Makes an item of another instance's list into an unsaved row, as far as `identify` reads it."""
        texts = (field.name for field in self.model._meta.fields if isinstance(field, CharField))
        return self.model(**{name: to_text(listed.get(to_camel(name))) for name in texts})

    @property
    def used_as(self) -> str:
        """Its name below /api/dependencies."""
        return self.name or to_camel(to_snake(self.model.__name__))

    @property
    def noun(self) -> str:
        return str(self.model._meta.verbose_name)

    @property
    def a_noun(self) -> str:
        return f"{'an' if self.noun[0] in 'aeio' else 'a'} {self.noun}"

    @property
    def audit_name(self) -> str:
        return str(self.model._meta.model_name)

    @cached_property
    def is_grantable(self) -> bool:
        return self.codename("use") in dict(self.model._meta.permissions)

    @cached_property
    def columns(self) -> "list[Field[Any, Any]]":
        """What the default form and routes show and set. A link to another row takes a verb of its own."""
        return [field for field in self.model._meta.fields if field.editable and not field.is_relation]

    @cached_property
    def secrets(self) -> Mapping[str, SecretField]:
        """By the name under which people enter each: `password` for the column `sealed_password`."""
        fields = (field for field in self.model._meta.fields if isinstance(field, SecretField))
        return {field.name.removeprefix("sealed_"): field for field in fields}

    def codename(self, action: str) -> str:
        return get_permission_codename(action, self.model._meta)

    def doing(self, action: str) -> str:
        usual = f"{'read' if action == 'view' else action} {self.model._meta.verbose_name_plural}"
        return self.wording.get(action, usual)


Declaration = TypeVar("Declaration", bound=type[Kind[Any]])
_by_model: dict[type[Model], Kind[Any]] = {}


def register(declaration: Declaration) -> Declaration:
    """A class decorator. Start-up imports the `kind` module of each folder here, and of each app."""
    kind = declaration()
    if kind.model in _by_model or (kind.name and kind.name in named_kinds()):
        raise ValueError(f"The kind of resource '{kind.name or kind.noun}' is registered twice.")
    _by_model[kind.model] = kind
    if kind.name and not kind.by_name:
        KINDS_BY_ID[kind.name] = IdKind(kind.position, kind.noun)
    meta = kind.model._meta
    ROLES["Admin"] |= {*map(kind.codename, meta.default_permissions), *dict(meta.permissions)}
    for role, actions in kind.roles.items():
        ROLES[role] |= set(map(kind.codename, actions))
    return declaration


def all_kinds() -> list[Kind[Any]]:
    return sorted(_by_model.values(), key=lambda kind: kind.position)


def named_kinds() -> dict[str, Kind[Any]]:
    """Those that a step's setting can name."""
    return {kind.name: kind for kind in all_kinds() if kind.name}


def kind_of(model: type[M]) -> Kind[M]:
    return _by_model[model]
