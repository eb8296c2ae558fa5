"""What the text of a dependency means at this moment."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django.db.models import F, Model, Q, QuerySet
from pydantic.alias_generators import to_camel, to_snake

from workflows.definition.catalog import Manner
from workflows.definition.slots import as_guid
from workflows.dependencies.index import WORKFLOW
from workflows.models import Workflow, WorkflowVersion
from workflows.models.dependency import OWN_NAME, Dependency, key_of
from workflows.resources.registry import Kind, Meaning, all_kinds, kind_of


def resource_kinds() -> dict[str, Kind[Any]]:
    return {kind.used_as: kind for kind in all_kinds()}


def kind_name(row: Model) -> str:
    """As the API spells it."""
    kind = next((kind for kind in all_kinds() if isinstance(row, kind.model)), None)
    return kind.used_as if kind else to_camel(to_snake(type(row).__name__))


def dependencies() -> QuerySet[Dependency]:
    rows = Dependency.objects.exclude(kind=OWN_NAME).select_related("workflow")
    return rows.annotate(number=F("version__number")).order_by("pk")


def candidates(*states: Model) -> QuerySet[Dependency]:
    """The dependencies that could mean a row in any of these states."""
    keys = {key_of(name) for row in states for name in _names_of(row)}
    return dependencies().filter(kind=kind_name(states[0]), key__in=keys)


def live_candidates(*states: Model) -> QuerySet[Dependency]:
    return candidates(*states).filter(is_active=True, version=F("workflow__published_version"))


def _names_of(row: Model) -> Iterable[str]:
    if isinstance(row, Workflow):
        return str(row.pk), row.name, row.latest.name
    return kind_of(type(row)).names_of(row) if kind_name(row) in resource_kinds() else ()


class Meanings:
    """Looks each text up once, so make a new one after a change."""

    def __init__(self) -> None:
        self._kinds = resource_kinds()
        self._known: dict[tuple[str, str, str], Meaning] = {}
        self._called: dict[str, list[tuple[str, Workflow]]] = {}

    def of(self, dependency: Dependency) -> Meaning:
        if dependency.manner == Manner.TEMPLATE:
            return Meaning()
        if dependency.kind == WORKFLOW:
            return Meaning(self._callee(dependency))
        key = (dependency.kind, dependency.written, dependency.manner)
        if key not in self._known:
            kind = self._kinds.get(dependency.kind)
            self._known[key] = (
                kind.meaning(dependency.written, Manner(dependency.manner)) if kind else Meaning()
            )
        return self._known[key]

    def _callee(self, dependency: Dependency) -> Workflow | None:
        """As `Authority.find_workflow` chooses, without reading every workflow's name."""
        if dependency.written not in self._called:
            self._called[dependency.written] = _called(dependency.written)
        found = self._called[dependency.written]
        if len(found) > 1:
            versions = WorkflowVersion.objects.values_list("approved_uses", flat=True)
            approved = versions.get(pk=dependency.version_id)
            found = [each for each in found if str(each[1].pk) in approved] or found
            found = [each for each in found if each[1].published_version_id] or found
            found = [each for each in found if each[0] == dependency.written] or found
        return found[0][1] if len(found) == 1 else None


def _called(text: str) -> list[tuple[str, Workflow]]:
    """The workflow of that id, or else those of that name in any case, each with its own spelling."""
    if (guid := as_guid(text)) and (workflow := Workflow.objects.filter(pk=UUID(guid)).first()):
        return [(text, workflow)]
    is_known = Q(version=F("workflow__published_version")) | Q(workflow__published_version=None)
    names = Dependency.objects.filter(is_known, kind=OWN_NAME, key=key_of(text)).select_related("workflow")
    return [(each.written, each.workflow) for each in names]
