"""An import's report as one user sees it now. The page, the API and the command all show this."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q, QuerySet

from workflows.definition.leftovers import EXPORT_MASK, PLACEHOLDER
from workflows.definition.values import Json
from workflows.models.import_report import ImportReport
from workflows.portability.assessment import Assessment, Assessor
from workflows.portability.readiness import note_unready_callees
from workflows.portability.record import Dependency, Record, State, Use
from workflows.portability.resources import Inventory, Resource
from workflows.rights import Level, Rights

_MOST_CANDIDATES = 20
_WHOLE_MASKS = (
    f"Some values are only {EXPORT_MASK}. An export puts that in place of a secret field, and the original "
    "NodePilot's exports also put it over whole scripts, bodies and the values in conditions. Enter the real "
    "values, or fetch the workflows unmasked with 'nodepilot import --from URL'."
)
_CUSTOM_NODES = "Custom activities are kept as they are, but cannot run yet. Replace or disable them."


@dataclass(frozen=True)
class ShownUse:
    use: Use
    assessment: Assessment
    is_open: bool


@dataclass(frozen=True)
class ShownDependency:
    dependency: Dependency
    state: State
    reason: str
    target: Resource | None
    candidates: list[Resource]
    uses: list[ShownUse]

    @property
    def is_open(self) -> bool:
        return self.state in (State.MISSING, State.AMBIGUOUS)


@dataclass(frozen=True)
class MissingType:
    name: str
    activities: int
    workflows: int
    callers: int
    """Other workflows that call those, directly or not."""


@dataclass
class Report:
    record: Record
    assessments: Mapping[int, Assessment]
    """By position in the record. Without workflows that are deleted, or that the reader may not edit."""
    inventory: Inventory
    stored: ImportReport | None = None

    @cached_property
    def dependencies(self) -> list[ShownDependency]:
        return [shown for each in self.record.dependencies if (shown := self._shown(each)).uses]

    @cached_property
    def summary(self) -> dict[str, int]:
        states = Counter(assessment.state for assessment in self.assessments.values())
        return {
            **{state: states[state] for state in ("ready", "waiting", "blocked", "skipped")},
            "hidden": len(self.record.entries) - len(self.assessments),
            "openDependencies": sum(each.is_open for each in self.dependencies),
            "masked": sum(len(assessment.masks) for assessment in self.assessments.values()),
        }

    @cached_property
    def notes(self) -> list[str]:
        assessments = self.assessments.values()
        has_whole_masks = any("lines" not in mask for assessment in assessments for mask in assessment.masks)
        has_custom_nodes = any(assessment.custom_nodes for assessment in assessments)
        return [*self.record.notes, *[_WHOLE_MASKS] * has_whole_masks, *[_CUSTOM_NODES] * has_custom_nodes]

    @property
    def need_work(self) -> list[Assessment]:
        """Those closest to done come first."""
        return sorted(
            (each for each in self.assessments.values() if each.blockers),
            key=lambda each: len(each.blockers),
        )

    @property
    def waiting(self) -> list[Assessment]:
        return [each for each in self.assessments.values() if each.state == "waiting"]

    @cached_property
    def missing_types(self) -> list[MissingType]:
        """The one that blocks the most comes first."""
        places: dict[str, Counter[int]] = defaultdict(Counter)
        for at, assessment in self.assessments.items():
            for finding in assessment.open_findings:
                if finding.code == "placeholder":
                    places[finding.subject][at] += 1
        types = [
            MissingType(name, counts.total(), len(counts), len(self._callers_of(counts)))
            for name, counts in places.items()
        ]
        return sorted(types, key=lambda each: (-each.workflows - each.callers, -each.activities, each.name))

    def as_json(self) -> dict[str, Json]:
        return {
            "id": self.stored and str(self.stored.pk),
            "summary": self.summary,
            "missingTypes": list(map(vars, self.missing_types)),
            "notes": self.notes,
            "workflows": list(map(_workflow_json, self.assessments.values())),
            "dependencies": list(map(_dependency_json, self.dependencies)),
            "globals": [
                {"name": each.name, "originalName": each.written, "state": each.state.value}
                for each in self.record.globals
            ],
        }

    def _shown(self, dependency: Dependency) -> ShownDependency:
        uses = [
            ShownUse(use, assessment, assessment.is_open(use))
            for use in dependency.uses
            if (assessment := self.assessments.get(use.entry))
        ]
        state, reason, wanted = dependency.state, dependency.reason, dependency.wanted
        is_open, was_open = any(each.is_open for each in uses), dependency.target == PLACEHOLDER
        if was_open and not is_open:
            state, reason = State.EDITED, "its nodes have been edited since"
        elif is_open and not was_open:
            state, reason = State.MISSING, "some nodes still hold the placeholder"
        candidates = self.inventory[wanted.kind]
        target = candidates.visible.get(dependency.target)
        if state is State.COPIED:
            target = target or Resource(wanted.kind, dependency.target, wanted.name)
        similar = candidates.resembling(wanted)[:_MOST_CANDIDATES] if is_open else []
        return ShownDependency(dependency, state, reason, target, similar, uses)

    @cached_property
    def _callers(self) -> dict[int, set[int]]:
        """By position in the record: the positions of those that call it."""
        positions = {each.entry.workflow_id: at for at, each in self.assessments.items() if each.workflow}
        callers = defaultdict(set)
        for use in (use for each in self.record.dependencies for use in each.uses):
            if use.bound_to in positions and use.entry in self.assessments:
                callers[positions[use.bound_to]].add(use.entry)
        return callers

    def _callers_of(self, called: Iterable[int]) -> set[int]:
        reached = list(called)
        seen, own = set(reached), set(reached)
        for at in reached:
            reached += self._callers[at] - seen
            seen |= self._callers[at]
        return seen - own


def visible_reports(rights: Rights) -> QuerySet[ImportReport]:
    """One's own, and those of the folders that one may edit. A preview is only its maker's."""
    reports = ImportReport.objects.defer("sealed_upload", "content").select_related("created_by")
    shared = Q(is_preview=False, folder__in=rights.folders(Level.EDIT))
    return reports.filter(shared | Q(created_by=rights.user)) if rights.user else reports


def read_report(rights: Rights, stored: ImportReport) -> Report:
    record = Record.from_text(stored.content)
    assessments = dict(sorted(_assessments(rights, record)))
    note_unready_callees(assessments, rights)
    return Report(record, assessments, Inventory(rights), stored)


def _assessments(rights: Rights, record: Record) -> Iterator[tuple[int, Assessment]]:
    yield from ((at, Assessment(entry)) for at, entry in enumerate(record.entries) if entry.skipped)
    positions = {entry.workflow_id: at for at, entry in enumerate(record.entries) if not entry.skipped}
    assessor = Assessor(rights)
    # Problems quote the config, and the right to edit may have been taken away since.
    editable = rights.workflows(Level.EDIT).filter(pk__in=list(positions))
    for workflow in editable.select_related("latest_version", "checked_out_by"):
        at, definition = positions[str(workflow.pk)], workflow.latest.definition
        yield at, assessor.assess(record.entries[at], workflow, definition, assessor.shown(definition))


def _workflow_json(assessment: Assessment) -> dict[str, Json]:
    entry, workflow = assessment.entry, assessment.workflow
    return {
        "id": entry.workflow_id or None,
        "name": workflow.name if workflow else entry.name,
        "originalName": entry.name if entry.is_renamed else None,
        "state": assessment.state,
        "errors": [entry.skipped] if entry.skipped else list(map(str, assessment.blockers)),
        "waitsFor": assessment.waits_for,
        "warnings": entry.dropped + assessment.warnings,
        "masked": assessment.masks,
        "customNodes": assessment.custom_nodes,
        "folder": entry.folder or None,
        "findings": list(map(vars, assessment.findings)),
    }


def _dependency_json(shown: ShownDependency) -> dict[str, Json]:
    return {
        "number": shown.dependency.number,
        **shown.dependency.wanted.as_dependency(),
        "state": shown.state.value,
        "reason": shown.reason,
        "target": shown.target and _resource_json(shown.target),
        "candidates": list(map(_resource_json, shown.candidates)),
        "uses": [
            {
                "workflowId": each.assessment.entry.workflow_id,
                "node": each.use.place.node,
                "label": each.use.place.label,
                "field": each.use.place.field,
                "path": each.use.place.path,
                "isOpen": each.is_open,
            }
            for each in shown.uses
        ],
    }


def _resource_json(resource: Resource) -> dict[str, Json]:
    return {"id": resource.id, "name": resource.name, "detail": resource.detail}
