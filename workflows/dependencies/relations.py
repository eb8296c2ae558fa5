"""What uses a resource or a workflow, and what it uses, as far as one person may see."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Model

from workflows.definition.catalog import Manner
from workflows.dependencies.meanings import Meanings, candidates, dependencies, kind_name
from workflows.models import Workflow
from workflows.models.dependency import Dependency
from workflows.resources.registry import all_kinds
from workflows.rights import Level, Rights

MOST_LEVELS = 12


@dataclass
class Related:
    """The other end of a use: a workflow with the places in it, or a row that links to it."""

    row: Model
    is_visible: bool
    places: list[Dependency] = field(default_factory=list)
    how: str = ""
    """For a link, such as "as its default credential"."""
    is_needed: bool = False
    """For a link: deleting what it links to must be confirmed."""
    leads_on: bool = False
    """For a link: whatever uses the one end uses the other too."""
    via: "Related | None" = None

    @property
    def kind(self) -> str:
        return kind_name(self.row)

    @property
    def name(self) -> str:
        return str(self.row)

    @property
    def depth(self) -> int:
        return self.via.depth + 1 if self.via else 1

    @property
    def is_live(self) -> bool:
        return self.is_needed or any(map(is_live, self.places))


Finder = Callable[[Model, Rights], Iterable[Related]]
link_finders: list[Finder] = []
"""`executions` adds what uses a workflow or folder there, such as alert rules."""
loss_finders: list[Finder] = []
"""And what does not use a workflow, but matters when it is deleted."""


def is_published(dependency: Dependency) -> bool:
    return dependency.version_id == dependency.workflow.published_version_id


def is_live(dependency: Dependency) -> bool:
    """A disabled workflow counts, since enabling it checks nothing."""
    return dependency.is_active and is_published(dependency)


class Relations:
    """Make a new one for each request."""

    def __init__(self, rights: Rights) -> None:
        self._rights, self._meanings = rights, Meanings()

    def used_by(self, row: Model) -> list[Related]:
        """Its direct users, hidden ones too. Those that run come first."""
        return [*self.workflows_with(self._meaning(row)), *self._links_to(row)]

    def losses(self, row: Model) -> list[Related]:
        return [each for find in loss_finders for each in find(row, self._rights)]

    def workflows_with(self, places: Iterable[Dependency]) -> list[Related]:
        found: dict[Workflow, Related] = {}
        for place in places:
            if place.workflow not in found:
                found[place.workflow] = Related(place.workflow, self._sees(place.workflow))
            found[place.workflow].places.append(place)
        return sorted(found.values(), key=lambda each: (not each.is_live, str(each.row).casefold()))

    def uses(self, row: Model) -> list[Related]:
        found: dict[Model, Related] = {}
        for place in dependencies().filter(workflow=row) if isinstance(row, Workflow) else ():
            if (used := self._meanings.of(place).row) and used != row:
                if used not in found:
                    found[used] = Related(used, self._sees(used))
                found[used].places.append(place)
        for link in _links_between_kinds():
            if isinstance(row, link.model):
                linked = getattr(row, link.name)
                for used in linked.all() if link.many_to_many else filter(None, [linked]):
                    found.setdefault(used, self._link(used, link))
        return list(found.values())

    def unresolved(self, row: Model) -> list[Dependency]:
        """What a workflow names and that is not there, or that only a run can tell."""
        places = dependencies().filter(workflow=row, is_active=True) if isinstance(row, Workflow) else ()
        # A script's variable need not be a global at all.
        return [
            each for each in places if each.manner != Manner.SHORT_NAME and not self._meanings.of(each).works
        ]

    def all_users(self, row: Model) -> list[Related]:
        def further(reached: Related) -> list[Related]:
            if isinstance(reached.row, Workflow):
                return self.workflows_with(self._meaning(reached.row)) if _runs(reached) else []
            places = self._meaning(reached.row) if reached.leads_on else ()
            return self.workflows_with(each for each in places if each.manner != Manner.OWN_CREDENTIAL)

        return _walk(row, self.used_by(row), further)

    def all_used(self, row: Model) -> list[Related]:
        def further(reached: Related) -> list[Related]:
            if isinstance(reached.row, Workflow):
                return [each for each in self.uses(reached.row) if _runs(each)]
            if any(each.manner != Manner.OWN_CREDENTIAL for each in reached.places):
                return [each for each in self.uses(reached.row) if each.leads_on]
            return []

        return _walk(row, self.uses(row), further)

    def _meaning(self, row: Model) -> Iterator[Dependency]:
        others = (each for each in candidates(row) if each.workflow != row)
        return (each for each in others if self._meanings.of(each).row == row)

    def _links_to(self, row: Model) -> Iterator[Related]:
        for link in _links_between_kinds():
            if isinstance(row, link.related_model):
                users = link.model._default_manager.filter(**{link.name: row})
                yield from (self._link(each, link) for each in users)
        for find in link_finders:
            yield from find(row, self._rights)

    def _link(self, row: Model, link: Any) -> Related:
        how = f"{'among' if link.many_to_many else 'as'} its {link.verbose_name}"
        return Related(row, self._sees(row), how=how, leads_on=not link.many_to_many)

    def _sees(self, row: Model) -> bool:
        if isinstance(row, Workflow):
            return self._rights.level(row) >= Level.VIEW
        model = type(row)
        return self._rights.sees_all(model) or self._rights.visible(model).filter(pk=row.pk).exists()


def _runs(related: Related) -> bool:
    """A call reaches only the published version."""
    return any(map(is_live, related.places))


def _links_between_kinds() -> list[Any]:
    """The foreign keys and many-to-many fields, such as a machine's default credential."""
    models = [kind.model for kind in all_kinds()]
    fields = (each for model in models for each in (*model._meta.fields, *model._meta.many_to_many))
    return [each for each in fields if each.related_model in models]


def _walk(start: Model, direct: list[Related], further: Callable[[Related], list[Related]]) -> list[Related]:
    """Each row once, at its least depth. Nothing is followed through what the person may not see."""
    found, seen = list(direct), {start, *(each.row for each in direct)}
    for reached in found:
        for each in further(reached) if reached.is_visible and reached.depth < MOST_LEVELS else ():
            if each.row not in seen:
                each.via = reached
                seen.add(each.row)
                found.append(each)
    return found
