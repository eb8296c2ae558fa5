"""Callers that pass an input which the called workflow has renamed or removed."""

from collections.abc import Iterator
from contextlib import suppress

from workflows.definition.catalog import catalog
from workflows.definition.graph import Graph
from workflows.definition.parameters import declared_parameters
from workflows.definition.problems import BrokenDefinition
from workflows.dependencies.meanings import Meanings, live_candidates
from workflows.models import Workflow, WorkflowVersion
from workflows.models.dependency import Dependency


def dropped_inputs(version: WorkflowVersion) -> frozenset[str]:
    """What earlier published versions declared and this one does not, in folded case."""
    earlier = WorkflowVersion.objects.filter(workflow=version.workflow_id, number__lt=version.number)
    names: set[str] = set()
    for each in earlier.exclude(published_at=None).only("definition_json").iterator():
        names |= _declared(each)
    return frozenset(names - _declared(version))


def callers_left_behind(workflow: Workflow, before: WorkflowVersion) -> list[Dependency]:
    """The published steps that pass what `before` declared and the published version does not."""
    assert workflow.published_version
    if not (dropped := _declared(before) - _declared(workflow.published_version)):
        return []
    meanings = Meanings()
    calls = [each for each in live_candidates(workflow) if meanings.of(each).row == workflow]
    versions = WorkflowVersion.objects.filter(pk__in={each.version_id for each in calls})
    passing = {(each.pk, node) for each in versions for node in _passing(each.graph, dropped)}
    return [each for each in calls if (each.version_id, each.node) in passing]


def _declared(version: WorkflowVersion) -> set[str]:
    with suppress(BrokenDefinition):
        return {each.name.casefold() for each in declared_parameters(version.graph)}
    return set()


def _passing(graph: Graph, names: set[str], loops: str = "") -> Iterator[str]:
    for node in graph.nodes:
        if body := graph.bodies.get(node.index):
            yield from _passing(body, names, f"{loops}{node.id}/")
        elif node.type in catalog and names & {*map(str.casefold, catalog[node.type].passed_inputs(node))}:
            yield loops + node.id
