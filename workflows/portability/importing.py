"""The import verb."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from django.db import transaction

from nodepilot.core.errors import Refusal
from nodepilot.core.models import User
from workflows.definition.catalog import catalog
from workflows.definition.problems import Problem, summarize
from workflows.definition.structure import read_graph
from workflows.definition.values import Json, to_text
from workflows.models import Folder, Workflow
from workflows.models.workflow import MOST_NAME_CHARACTERS
from workflows.portability.bundle import Item
from workflows.verbs.editing import Draft, check, create, limit_concurrency, require_may_add


@dataclass(frozen=True)
class Imported:
    item: Item
    workflow: Workflow
    blockers: list[Problem]
    """What must be fixed before it can be published."""
    warnings: list[Problem]

    @property
    def original_name(self) -> str | None:
        """Only if the name was taken."""
        return None if self.item.name == self.workflow.name else self.item.name


@dataclass
class ImportResult:
    imported: list[Imported] = field(default_factory=list)
    skipped: list[tuple[Item, str]] = field(default_factory=list)
    dropped: list[tuple[Item, str]] = field(default_factory=list)
    """Settings of imported workflows that were left out."""

    @property
    def errors(self) -> list[str]:
        blocked = [
            (each.item, f"Imported, but it cannot be published yet: {summarize(each.blockers)}")
            for each in self.imported
            if each.blockers
        ]
        entries = sorted(self.skipped + self.dropped + blocked, key=lambda entry: entry[0].index)
        return [f"{item.place}: {message}" for item, message in entries]

    def as_json(self) -> dict[str, Json]:
        return {
            "created": len(self.imported),
            "workflows": [
                {"id": str(each.workflow.pk), "name": each.workflow.name, "originalName": each.original_name}
                for each in self.imported
            ],
            "errors": self.errors,
            "warnings": [
                f"{each.item.place}: {warning}" for each in self.imported for warning in each.warnings
            ],
        }


def import_workflows(
    actor: User | None, items: Sequence[Item], *, folder: Folder | None = None, dry_run: bool = False
) -> ImportResult:
    """Each workflow arrives whole and disabled, or is skipped with a reason. A dry run stores nothing."""
    require_may_add(actor, folder)
    result = ImportResult()
    drafts = []
    for item in items:
        try:
            drafts.append((item, item.draft(), uuid.uuid4()))
        except Refusal as error:
            result.skipped.append((item, str(error)))
    new_ids = {item.source_id: new_id for item, _, new_id in drafts if item.source_id}
    # Also those that the actor cannot see: a second workflow of one name would break every call to it.
    taken = set(Workflow.objects.values_list("name", flat=True))
    for item, draft, new_id in drafts:
        _point_calls_at_copies(draft, new_ids)
        if draft.name in taken:
            draft = replace(draft, name=_free_name(draft.name, taken))
        taken.add(draft.name)
        report = check(draft.definition)
        # One transaction each, so that a large import never holds SQLite's write lock for long.
        with transaction.atomic():
            workflow = create(actor, draft, locked=False, folder=folder, workflow_id=new_id)
            try:
                if (limit := item.raw.get("maxConcurrentExecutions")) is not None:
                    limit_concurrency(actor, workflow, limit, item.raw.get("onLimit"))
            except Refusal as error:
                result.dropped.append((item, f"The concurrency limit was left out: {error}"))
            transaction.set_rollback(dry_run)
        result.imported.append(Imported(item, workflow, report.errors, report.warnings))
    return result


def _free_name(name: str, taken: set[str]) -> str:
    suffixes = (f" (Imported {number})" for number in count(2))
    candidates = (name[: MOST_NAME_CHARACTERS - len(suffix)] + suffix for suffix in suffixes)
    return next(candidate for candidate in candidates if candidate not in taken)


def _point_calls_at_copies(draft: Draft, new_ids: Mapping[str, uuid.UUID]) -> None:
    """Calls by id between workflows that are imported together follow them to their new ids."""
    for node in read_graph(draft.definition).nodes if new_ids else ():
        key = catalog[node.type].workflow_key if node.type in catalog else None
        # A node's config is the very object inside the definition.
        if (
            key
            and isinstance(node.config, dict)
            and (copy := new_ids.get(to_text(node.config.get(key)).lower()))
        ):
            node.config[key] = str(copy)
