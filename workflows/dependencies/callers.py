"""Callers that rely on an input or a returned value which the called workflow has renamed or removed."""

from collections.abc import Iterator
from contextlib import suppress
from uuid import UUID

from workflows.definition.catalog import catalog
from workflows.definition.edits.index import Index
from workflows.definition.graph import Graph
from workflows.definition.mentions import Mention
from workflows.definition.parameters import declared_parameters
from workflows.definition.problems import BrokenDefinition
from workflows.definition.templates import has_template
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
    """The published calls that rely on what `before` had and the published version has not."""
    assert workflow.published_version
    inputs = _declared(before) - _declared(workflow.published_version)
    returned = _returned(workflow.published_version)
    outputs = set() if any(map(has_template, returned)) else _returned(before) - returned
    if not (inputs or outputs):
        return []
    meanings = Meanings()
    calls = [each for each in live_candidates(workflow) if meanings.of(each).row == workflow]
    versions = WorkflowVersion.objects.filter(pk__in={each.version_id for each in calls})
    relying: set[tuple[UUID, str]] = set()
    for version in versions:
        with suppress(BrokenDefinition):
            nodes = (*_passing(version.graph, inputs), *_read_for(Index(version.definition), outputs))
            relying.update((version.pk, node) for node in nodes)
    return [each for each in calls if (each.version_id, each.node) in relying]


def _declared(version: WorkflowVersion) -> set[str]:
    with suppress(BrokenDefinition):
        return {each.name.casefold() for each in declared_parameters(version.graph)}
    return set()


def _returned(version: WorkflowVersion) -> set[str]:
    with suppress(BrokenDefinition):
        ends = [node for node in version.graph.nodes if node.type == "returnData" and not node.disabled]
        written = [node.config.get("data") or {} for node in ends]
        # The data as a whole can be a template, which then stands for its names.
        return {
            name.casefold() for data in written for name in (data if isinstance(data, dict) else [str(data)])
        }
    return set()


def _read_for(index: Index, names: set[str]) -> Iterator[str]:
    """The steps of which something reads a param of these names."""
    for subject, reader in index.readers.items():
        for mention in (each for each in reader.mentions if each.name.casefold() in names):
            if mention.kind == "param" and mention.step:
                steps = index.meaning(Mention("step", mention.step), subject.loops, reader.node.id)
                yield from ("/".join((*step.loops, step.node)) for step in steps)
            elif mention.kind == "variable":
                earlier = index.graphs[subject.loops].ancestors(reader.node)
                yield from ("/".join((*subject.loops, step.id)) for step in earlier)


def _passing(graph: Graph, names: set[str], loops: str = "") -> Iterator[str]:
    for node in graph.nodes:
        if body := graph.bodies.get(node.index):
            yield from _passing(body, names, f"{loops}{node.id}/")
        elif node.type in catalog and names & {*map(str.casefold, catalog[node.type].passed_inputs(node))}:
            yield loops + node.id
