"""What came of an import: the fields that the original NodePilot answers with, and the report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workflows.definition.findings import NEEDS_GLOBAL, OPEN_FINDING
from workflows.definition.leftovers import PLACEHOLDER, UNRESOLVED
from workflows.definition.problems import Problem, summarize
from workflows.definition.values import Json
from workflows.models import Workflow
from workflows.portability.assessment import Assessment
from workflows.portability.bundle import Item
from workflows.portability.reporting import Report

_MOST_MASKS_NAMED = 200
_LISTED_ELSEWHERE = ("masked-value", UNRESOLVED, OPEN_FINDING, NEEDS_GLOBAL)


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
            "workflows": [
                {"id": str(each.workflow.pk), "name": each.workflow.name, "originalName": each.original_name}
                for each in imported
            ],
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
