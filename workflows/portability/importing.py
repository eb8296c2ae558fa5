"""The import verb, and its result: the fields that the original NodePilot answers with, and the report."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count

from django.db import transaction
from django.utils import timezone

from nodepilot.core import audit
from nodepilot.core.errors import Conflict, Refusal
from nodepilot.core.models import User
from workflows.definition.findings import NEEDS_GLOBAL, OPEN_FINDING
from workflows.definition.leftovers import PLACEHOLDER, UNRESOLVED
from workflows.definition.problems import Problem, shorten, summarize
from workflows.definition.slots import slots_in
from workflows.definition.values import Json, to_text
from workflows.models import Folder, Workflow
from workflows.models.import_report import ImportReport
from workflows.models.workflow import MOST_NAME_CHARACTERS
from workflows.portability.assessment import Assessment, Assessor
from workflows.portability.binding import Binder
from workflows.portability.bundle import Bundle, Item
from workflows.portability.extras import FolderImporter, GlobalImporter
from workflows.portability.places import place_of
from workflows.portability.readiness import note_unready_callees
from workflows.portability.record import Entry, Record
from workflows.portability.reporting import Report
from workflows.portability.resources import Inventory
from workflows.rights import Rights
from workflows.verbs.editing import Draft, create, limit_concurrency, require_may_add, require_valid_limit

_MOST_MASKS_NAMED = 200
_LISTED_ELSEWHERE = ("masked-value", UNRESOLVED, OPEN_FINDING, NEEDS_GLOBAL)


@dataclass(frozen=True)
class Imported:
    item: Item
    workflow: Workflow
    blockers: list[Problem]
    """What must be fixed before it can be published."""
    warnings: list[Problem]

    def as_json(self) -> dict[str, Json]:
        taken_name = None if self.item.name == self.workflow.name else self.item.name
        return {"id": str(self.workflow.pk), "name": self.workflow.name, "originalName": taken_name}


@dataclass
class ImportResult:
    items: Sequence[Item]
    report: Report

    @property
    def imported(self) -> list[Imported]:
        return [
            Imported(item, each.workflow, each.blockers, each.problems)
            for item, each in self._assessments
            if each.workflow
        ]

    @property
    def skipped(self) -> list[tuple[Item, str]]:
        return [(item, each.entry.skipped) for item, each in self._assessments if each.entry.skipped]

    @property
    def errors(self) -> list[str]:
        unresolved = defaultdict(list)
        for each in self.report.record.dependencies:
            what = f"unresolved {each.wanted.kind} '{each.wanted.name}' ({each.wanted.id})"
            for use in each.uses if each.target == PLACEHOLDER else ():
                unresolved[use.entry].append(f"{what} at {use.place.path}: {each.reason}.")
        return [
            f"{assessment.entry.place}: {message}"
            for at, assessment in self.report.assessments.items()
            for message in (*unresolved[at], *_errors_of(assessment))
        ]

    def as_json(self) -> dict[str, Json]:
        return {
            "created": len(imported := self.imported),
            "workflows": [each.as_json() for each in imported],
            "errors": self.errors,
            "warnings": [
                f"{each.entry.place}: {text}" for _, each in self._assessments for text in each.warnings
            ],
            "report": self.report.as_json(),
        }

    @property
    def _assessments(self) -> Iterator[tuple[Item, Assessment]]:
        return zip(self.items, self.report.assessments.values(), strict=True)


def _errors_of(assessment: Assessment) -> Iterator[str]:
    entry = assessment.entry
    yield from [entry.skipped] if entry.skipped else entry.dropped
    if masked := [each for each in assessment.blockers if each.code == "masked-value"]:
        yield f"Imported with masks, which block publishing: {summarize(masked, _MOST_MASKS_NAMED)}"
    yield from (f"'{each.label}': {each.message}." for each in assessment.open_findings)
    if others := [each for each in assessment.blockers if each.code not in _LISTED_ELSEWHERE]:
        yield f"Imported, but it cannot be published yet: {summarize(others)}"


def import_workflows(
    actor: User | None, items: Sequence[Item], *, folder: Folder | None = None, dry_run: bool = False
) -> ImportResult:
    """Without a stored report."""
    return import_bundle(actor, Bundle(items), folder=folder, dry_run=dry_run)


def import_bundle(
    actor: User | None,
    bundle: Bundle,
    *,
    folder: Folder | None = None,
    dry_run: bool = False,
    choices: Mapping[int, str] | None = None,
    preview: ImportReport | None = None,
) -> ImportResult:
    """Each workflow arrives whole and disabled, or is skipped with a reason. A dry run writes nothing.

    `choices` are targets by dependency number. A `preview` of this bundle becomes its report.
    """
    folder_id = require_may_add(actor, folder)
    rights = Rights(actor)
    folders = FolderImporter(actor, rights.tree, folder_id)
    plan = _Plan(rights, bundle, choices or {}, folders)
    report = plan.report
    if not dry_run:
        # First, so that an import which dies halfway can still be looked at and repaired.
        if bundle.source:
            report.stored = preview or ImportReport(
                source=bundle.source, folder_id=folder_id, created_by=actor
            )
            _store(actor, report.stored, report.record)
        plan.variables.create()
        for assessment, draft, limit, path in plan.arrivals:
            home = folders.make(path) if path else folder
            # One transaction each, so that a large import never holds SQLite's write lock for long.
            with transaction.atomic():
                new_id = uuid.UUID(assessment.entry.workflow_id)
                assessment.workflow = create(actor, draft, locked=False, folder=home, workflow_id=new_id)
                if limit != (None, None):
                    limit_concurrency(actor, assessment.workflow, *limit)
    return ImportResult(bundle.items, report)


class _Plan:
    """All that an import decides. It only reads, so that a preview shows just what the import will do."""

    def __init__(
        self, rights: Rights, bundle: Bundle, choices: Mapping[int, str], folders: FolderImporter
    ) -> None:
        self.arrivals: list[tuple[Assessment, Draft, tuple[Json, Json], tuple[str, ...]]] = []
        self.variables, self._folders = GlobalImporter(rights, bundle.globals), folders
        self._assessor, inventory = Assessor(rights, self.variables.new_names), Inventory(rights)
        drafts = {item: _draft_or_reason(item) for item in bundle.items}
        self._new_ids = {
            item: str(uuid.uuid4()) if isinstance(draft, Draft) else None for item, draft in drafts.items()
        }
        self._binder = Binder(inventory, self._new_ids, choices)
        self._names = _free_names([item for item, new_id in self._new_ids.items() if new_id])
        self._renamed = {
            item.name.casefold(): name for item, name in self._names.items() if name != item.name
        }
        assessments = [self._assessment(at, item, draft) for at, (item, draft) in enumerate(drafts.items())]
        entries = [each.entry for each in assessments]
        record = Record(entries, self._binder.dependencies, list(bundle.notes), self.variables.entries)
        self.report = Report(record, dict(enumerate(assessments)), inventory)
        note_unready_callees(self.report.assessments, rights)

    def _assessment(self, at: int, item: Item, draft: Draft | str) -> Assessment:
        if isinstance(draft, Draft):
            try:
                return self._arrival(at, item, draft)
            except Refusal as refusal:
                draft = str(refusal)
        shown = self._assessor.shown(item.name, draft)
        return Assessment(Entry(shown(item.place), shown(shorten(item.name)), skipped=shown(draft)))

    def _arrival(self, at: int, item: Item, draft: Draft) -> Assessment:
        definition, name = deepcopy(draft.definition), self._names[item]
        shown = self._assessor.shown(definition, item.name, item.unknown_keys)
        self._binder.bind(at, item, definition, shown)
        self.variables.mark_readers(definition)
        draft = replace(draft, name=name, definition=definition)
        entry = Entry(shown(item.place), shown(item.name), self._new_ids[item] or "", name != item.name)
        entry.warnings += [*map(shown, item.warnings), *self._calls_left_behind(definition, shown)]
        if path := self._folders.fitted(item.folders):
            entry.folder = shown(self._folders.path(path))
        if len(path) < len(item.folders):
            entry.warnings.append("Its folder was nested too deeply, so it is in one further up.")
        if unknown := item.unknown_keys:
            entry.warnings.append(
                shown(f"These keys mean nothing here, and were left out: {', '.join(unknown)}")
            )
        limit = item.limit
        try:
            require_valid_limit(*limit)
        except Refusal as error:
            entry.dropped.append(f"The concurrency limit was left out: {error}")
            limit = None, None
        workflow = Workflow(id=uuid.UUID(entry.workflow_id), name=shown(name))
        assessment = self._assessor.assess(entry, workflow, definition, shown)
        self.arrivals.append((assessment, draft, limit, path))
        return assessment

    def _calls_left_behind(self, definition: Json, shown: Callable[[str], str]) -> Iterator[str]:
        for slot in slots_in(definition) if self._renamed else ():
            called = to_text(slot.value).strip() if slot.kind == "workflow" else ""
            if copy := self._renamed.get(called.casefold()):
                place = place_of(definition, slot.path)
                yield shown(
                    f"node '{shorten(place.node)}', {place.field}: calls '{called}' by name, so it reaches "
                    f"the workflow that had this name already, and not the imported '{copy}'"
                )


def _draft_or_reason(item: Item) -> Draft | str:
    try:
        return item.draft()
    except Refusal as error:
        return str(error)


def _free_names(items: Sequence[Item]) -> dict[Item, str]:
    # Also those that the actor cannot see: a second workflow of one name would break every call to it.
    taken = {name for names in Workflow.objects.values_list("name", "latest_version__name") for name in names}
    names = {}
    for item in items:
        name, suffixes = item.name, (f" (Imported {number})" for number in count(2))
        while name in taken:
            suffix = next(suffixes)
            name = item.name[: MOST_NAME_CHARACTERS - len(suffix)] + suffix
        taken.add(name)
        names[item] = name
    return names


@transaction.atomic
def _store(actor: User | None, stored: ImportReport, record: Record) -> None:
    # Two clicks may confirm one preview at once; only one update can match.
    if stored.is_preview and not ImportReport.objects.filter(pk=stored.pk, is_preview=True).update(
        is_preview=False
    ):
        raise Conflict("This preview has been imported or discarded already.")
    stored.is_preview, stored.sealed_upload, stored.created_at = False, "", timezone.now()
    stored.content, stored.workflow_count = record.as_text(), len(record.entries)
    stored.save()
    audit.record(actor, "workflow.import", stored, f"{len(record.entries)} in all")
