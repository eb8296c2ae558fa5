"""How a step's thread hands a large outcome to the driver, whose thread then has little left to do."""

import threading
from contextlib import suppress
from functools import partial

from executions.activities.contract import Done, Failed, Wait
from executions.engine.large.results import MOST_KEPT_BY_A_RUN, Place
from executions.engine.large.turns import LARGE_BYTES
from executions.engine.run_state import Action, RunState
from executions.engine.step_state import Form, Prepared, StepInput, StepState, result_columns, result_of
from executions.states import WITH_RESULT, Status
from workflows.definition.values import compact


def size_of_wait(wait: Wait, unstored_input: StepInput | None) -> int:
    """A waiting step's row holds its whole input."""
    size = 0
    # The driver reports a state that cannot be stored.
    with suppress(TypeError, ValueError):
        size = len(compact([wait.state, unstored_input and unstored_input.config]))
    return size + sum(len(call.item) for call in wait.start)


def hand_over(run: RunState, step: StepState, outcome: object, deliver: Action) -> None:
    """Has the driver's thread call `deliver`. Returns when the outcome is stored, or never will be."""
    stored, prepared = threading.Event(), None
    if isinstance(outcome, Done | Failed):
        # The driver meets the same fault again, and deals with it.
        with suppress(Exception):
            prepared = prepare(run, step, outcome)

    def take() -> None:
        had_ended = step.result is not None
        deliver()
        # Not if the step is to be tried again, or the run has gone on without this attempt.
        if prepared and step.result and not had_ended:
            step.prepared, size = prepared, len(prepared.columns.get("sealed_result", ""))
            run.commit_then(partial(_let_go, run, step, size, prepared.secrets))
        run.commit_then(stored.set)

    run.post(take)
    with run.dropped.calling(stored.set):
        stored.wait()


def prepare(run: RunState, step: StepState, outcome: Done | Failed) -> Prepared:
    """Masks and seals it."""
    result, secret_count = result_of(outcome), run.redactor.count
    status = Status.SUCCEEDED if result.success else Status.FAILED
    start = outcome.data_starts_at if isinstance(outcome, Done) else None
    secrets: set[str] = set()
    columns = result_columns(
        result, status, Form(step.sensitive, step.shared_inputs, start), run.redactor, secrets
    )
    return Prepared(result, secret_count, columns, secrets)


def _let_go(run: RunState, step: StepState, stored_size: int, secrets: set[str]) -> None:
    """On the driver's thread, once the step's result is stored."""
    result, index = step.result, step.node.index
    if not (result and step.status in WITH_RESULT and stored_size > MOST_KEPT_BY_A_RUN):
        return
    place = Place(run.id, index, result.success)
    run.host.result_cache.put(place, result, stored_size, secrets)
    # Junctions and scripts look at these parts of every earlier step.
    light = {"error": result.error, "params": result.params, "withheld": result.withheld}
    step.result = run.large_result(place, **(light if len(compact(light)) < LARGE_BYTES else {}))
    if run.bus.results.get(index) is result:
        run.bus.results[index] = step.result
