"""Keeps the dependencies of each workflow's latest and published version."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef

from workflows.definition.graph import Graph
from workflows.definition.problems import BrokenDefinition
from workflows.definition.stored_names import named_in
from workflows.models import Workflow, WorkflowVersion
from workflows.models.dependency import OWN_NAME, Dependency, key_of
from workflows.resources.registry import all_kinds

WORKFLOW = "workflow"


def index_latest(workflow: Workflow, graph: Graph) -> None:
    """After a save, and after publishing, when node types may have been installed since."""
    earlier = Dependency.objects.filter(workflow=workflow)
    if workflow.published_version_id not in (None, workflow.latest.pk):
        earlier = earlier.exclude(version=workflow.published_version_id)
    earlier.delete()
    _store(workflow.latest, graph)


def index_missing(apps: Any = None, **_: Any) -> None:
    """Runs after each migration. A migration cannot do it, since it takes today's node types."""
    if not apps or "dependency" not in apps.all_models["workflows"]:
        return
    for column in ("latest_version", "published_version"):
        is_indexed = Exists(Dependency.objects.filter(version=OuterRef(column)))
        lacking = Workflow.objects.filter(~is_indexed).exclude(**{column: None})
        for pk in list(lacking.values_list(column, flat=True)):
            version = WorkflowVersion.objects.only("workflow", "name", "definition_json").get(pk=pk)
            graph = Graph((), ())
            with suppress(BrokenDefinition):
                graph = version.graph
            with transaction.atomic():
                _store(version, graph)


def _store(version: WorkflowVersion, graph: Graph) -> None:
    kinds = {WORKFLOW, *(kind.used_as for kind in all_kinds())}
    rows = [{"kind": OWN_NAME, "written": version.name}]
    rows += [asdict(each) for each in named_in(graph) if each.kind in kinds]
    Dependency.objects.bulk_create(
        Dependency(workflow_id=version.workflow_id, version=version, key=key_of(row["written"]), **row)
        for row in rows
    )
