"""Verbs for finding faults: letting a paused step go on, and testing one step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from uuid import UUID

from django.db import transaction

from executions.debugging.breakpoints import ResumeMode
from executions.debugging.overrides import reference_named
from executions.engine.storage import lifecycle
from executions.engine.storage.waking import wake_on_commit
from executions.engine.surroundings import Debugging
from executions.inputs import check_names_and_size
from executions.models import Execution, Signal
from executions.states import Status
from executions.verbs import submit
from nodepilot.core import audit
from nodepilot.core.crypto import seal
from nodepilot.core.errors import Conflict, Forbidden, NotFound, Refusal
from nodepilot.core.models import User
from workflows.definition.catalog import catalog
from workflows.definition.graph import Graph, Node
from workflows.definition.problems import shorten
from workflows.definition.values import Json, compact
from workflows.models import Workflow
from workflows.rights import Level, Rights
from workflows.uses import approve
from workflows.verbs.locking import hold_for_editing


@transaction.atomic
def resume(
    actor: User | None, run: Execution, node_id: str, mode: ResumeMode, overrides: Mapping[str, Json]
) -> None:
    rights = Rights(actor)
    rights.require(Level.EDIT, run.workflow, "resume this run")
    if actor and actor.pk != run.started_by_id:
        if rights.level(run.workflow) < Level.MANAGE:
            raise Forbidden("Only the person who started this run, or an admin, may resume it.")
        if overrides:
            approve(actor, run.version.graph, "change this run's variables")
    list(Execution.objects.filter(pk=run.pk).select_for_update(no_key=True).values_list("pk"))
    position = (
        run.steps.filter(node_id=node_id, status=Status.PAUSED).values_list("position", flat=True).first()
    )
    if position is None or run.signals.filter(kind=Signal.Kind.RESUME, message=node_id).exists():
        raise Conflict(f"The step '{shorten(node_id)}' is not paused.")
    audit.record(actor, "run.resume", run.workflow, f"run {run.pk}: {mode}, {len(overrides)} override(s)")
    if mode == "stop":
        outermost = run
        while outermost.scope and outermost.parent:
            outermost = outermost.parent
        stopped = Execution.objects.filter(pk=outermost.pk)
        lifecycle.cancel_runs(stopped, f"Stopped in the debugger{f' by {actor.username}' if actor else ''}.")
        return
    checked = _read_overrides(overrides, run.graph, run.graph.nodes[position])
    resumption = seal({"position": position, "mode": mode, "overrides": checked})
    Signal.objects.create(execution=run, kind=Signal.Kind.RESUME, message=node_id, sealed_resume=resumption)
    wake_on_commit(run.cluster)


@transaction.atomic
def try_step(
    actor: User | None,
    workflow: Workflow,
    node_id: str,
    *,
    loops: Sequence[str] | None = None,
    variables: Mapping[str, Json] | None = None,
    config: Mapping[str, Json] | None = None,
    data_from: UUID | None = None,
) -> Execution:
    """Start a run in which one step of the latest version really runs, with the actor's rights."""
    Rights(actor).require(Level.EDIT, workflow, "test a step of this workflow")
    graph, node = _find_step(workflow.latest.graph, node_id, loops)
    node = replace(node, disabled=False)
    if config is not None:
        hold_for_editing(actor, workflow)
        body_key = catalog.body_key(node.type)
        if body_key and config.get(body_key) != node.config.get(body_key):
            raise Refusal("The loop's body has changed. Save the draft before you test the loop.")
        node = replace(node, config=config)
    source = _source_of_data(actor, workflow, data_from, graph.loops) if data_from else None
    debugging = Debugging(
        overrides=_read_overrides(variables or {}, graph, node),
        tested_node=node.id,
        tested_config=None if config is None else dict(config),
        data_from=str(source.pk) if source else "",
    )
    run = Execution(
        workflow=workflow,
        version=workflow.latest,
        mode=Execution.Mode.TEST,
        started_by=actor,
        triggered_by=f"test:{node.id}",
        scope=compact(graph.loops) if graph.around else "",
        approved_uses=approve(actor, graph, f"test '{shorten(node.label)}'", only=node),
        sealed_debugging=debugging.sealed(),
        family=source.family_key if source else None,
    )
    submit(run, "workflow.test_step")
    return run


def _find_step(graph: Graph, node_id: str, loops: Sequence[str] | None) -> tuple[Graph, Node]:
    """Without `loops`, the outermost step with that id."""
    for each in graph.with_bodies():
        if (loops is None or each.loops == list(loops)) and (node := each.node(node_id)):
            return each, node
    raise NotFound(f"The saved workflow has no step '{shorten(node_id)}'.")


def _source_of_data(actor: User | None, workflow: Workflow, run_id: UUID, loops: list[str]) -> Execution:
    """The run, or for a step in a loop's body the first item of that loop."""
    run = workflow.executions.filter(pk=run_id).first()
    if run is None:
        raise NotFound(f"This workflow has no run {run_id}.")
    # Its results may hold secrets that the step under test could pass on.
    approve(actor, run.version.graph, "use the data of that run")
    for depth in range(len(run.loops) + 1, len(loops) + 1):
        run = run.children.filter(scope=compact(loops[:depth])).order_by("item_index").first() or run
    return run


def _read_overrides(given: Mapping[str, Json], graph: Graph, reader: Node) -> dict[str, Json]:
    check_names_and_size(given)
    overrides = {}
    for name, value in given.items():
        if (reference := reference_named(name, graph, reader)) is None:
            raise Refusal(
                f"'{shorten(name)}' is no variable of '{shorten(reader.label)}'. Name one such as "
                "manual.NAME, globals.NAME, or STEP.output or STEP.param.NAME of an earlier step."
            )
        overrides[str(reference)] = value
    return overrides
