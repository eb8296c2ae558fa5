"""What is wrong with published versions. Rules and globals change, and such a version stays published."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from uuid import UUID

from workflows.definition.problems import Problem
from workflows.definition.validation import validate
from workflows.models import GlobalVariable, WorkflowVersion
from workflows.resources.globals.values import without_filled

_VERSIONS_PER_QUERY = 200


@dataclass(frozen=True)
class Summary:
    errors: int
    warnings: int
    first: Problem

    def __str__(self) -> str:
        counts = {"error": self.errors, "warning": self.warnings}
        return " and ".join(f"{n:,} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n)


def problems_of(version_ids: Iterable[UUID]) -> dict[UUID, Summary]:
    """Of those versions that have any. A version never changes, so a process validates it once."""
    wanted = set(version_ids)
    names = frozenset(GlobalVariable.objects.values_list("name", flat=True))
    known = _summaries(names)
    unknown = list(wanted - known.keys())
    for start in range(0, len(unknown), _VERSIONS_PER_QUERY):
        versions = WorkflowVersion.objects.filter(pk__in=unknown[start : start + _VERSIONS_PER_QUERY])
        for version in versions.only("definition_json").iterator(chunk_size=10):
            report = without_filled(validate(version.definition, global_names=names))
            found = report.errors + report.warnings
            known[version.pk] = Summary(len(report.errors), len(report.warnings), found[0]) if found else None
    return {version_id: summary for version_id in wanted if (summary := known.get(version_id))}


@lru_cache(maxsize=1)
def _summaries(_global_names: frozenset[str]) -> dict[UUID, Summary | None]:
    return {}
