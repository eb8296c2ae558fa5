"""Whether a step of a run that carries on from another keeps its earlier result, or runs."""

from executions.activities.contract import Activity, Done, Failed, Failure
from executions.engine.preparing import activity_for
from executions.engine.resuming import Try, is_always_worked_out, is_edited, why_retyped
from executions.engine.run_state import RunState
from executions.engine.step_state import StepInput, StepState, shown_value
from workflows.definition.config import NodeConfig
from workflows.definition.graph import Node
from workflows.definition.templates import Reference
from workflows.definition.values import StepResult, compact


def try_to_keep(run: RunState, step: StepState) -> Try | Failed | None:
    """None if the step is to run. It has no config if it could not be prepared."""
    past, activity = run.past[step.node.id], run.host.types.get(step.node.type)
    if not isinstance(activity, Activity):
        return None
    if step.config and activity.reads_only(step.config):
        done = past.success
        if not (done and _still_holds(done, run, step, activity)):
            return None
    elif not (done := past.effect(run.host.types)):
        return None
    elif done.node.type != step.node.type:
        return Failed(why_retyped(done, step.node), Failure.PERMANENT)
    else:
        # Its row shows what was really sent, whatever the node says now.
        step.input, step.input_changed = StepInput(done.input, done.row.target, ""), True
        step.config = step.config or NodeConfig()
    return done


def kept_outcome(run: RunState, node: Node, done: Try) -> Done:
    """A large one is read from the database now."""
    secrets: set[str] = set()
    whole = run.host.query(done.place.row) if done.place else done.row
    outcome = done.result_for(node, activity_for(node, run.host.types), secrets, whole)
    run.hide(secrets)
    return outcome


def _still_holds(done: Try, run: RunState, step: StepState, activity: Activity) -> bool:
    assert step.input is not None
    node, redactor = step.node, run.redactor
    if is_edited(done.node, node) or is_always_worked_out(node, activity, run.bus.graph):
        return False
    if redactor.mask_json(done.input) != shown_value(step.input.config, redactor):
        return False
    if not done.row.machine_id and redactor.mask(done.row.target) != shown_value(step.input.target, redactor):
        return False
    if any(_may_differ(run, reference, done) for _, reference in activity.reads(node, run.bus.graph)):
        return False
    return not (activity.category == "action" and activity.is_outside and _is_outdated(run, node))


def _may_differ(run: RunState, reference: Reference, reader: Try) -> bool:
    """For what a step reads other than through its input."""
    if reference.source != "step":
        return reference.source == "globals" or (
            reference.source == "manual" and bool(run.execution.parent_id)
        )
    node = next(iter(run.bus.graph.named(reference.name)), None)
    if node is None:
        return True
    # That step may have run again in between, so it counts as it was when the reader last ran.
    tries = run.past[node.id].tries if node.id in run.past else []
    then = next((each for each in tries if each.is_no_later_than(reader)), None)
    result = run.steps[node.index].result
    return not (then and result) or _values(run.earlier_result(then)) != _values(result)


def _values(result: StepResult) -> str:
    return compact([result.success, result.output, result.error, result.params])


def _is_outdated(run: RunState, node: Node) -> bool:
    """A step before it has changed something since, and no effect was built on what it read."""
    graph, types = run.bus.graph, run.host.types

    def has_acted(earlier: StepState) -> bool:
        if not (earlier.attempt and earlier.result):
            return False
        return not (earlier.config and types[earlier.node.type].reads_only(earlier.config))

    if not any(has_acted(run.steps[each.index]) for each in graph.ancestors(node)):
        return False
    later = (each.id for each in graph.nodes if graph.is_ancestor(node, each) and each.id in run.past)
    return not any(run.past[node_id].may_have_acted(types) for node_id in later)
