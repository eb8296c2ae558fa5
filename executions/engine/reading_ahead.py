"""Large results are read on a thread of their own before a step begins, so that the driver's never waits."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

from executions.activities.contract import Done
from executions.connectors.sharing import silently
from executions.engine.handing_over import hand_over
from executions.engine.keeping import kept_outcome
from executions.engine.large.turns import HUGE_BYTES, Turn
from executions.engine.preparing import activity_for, expand_input
from executions.engine.resuming import Try
from executions.engine.run_state import Action, RunState
from executions.engine.step_state import StepInput, StepState


class ReadingAhead:
    """For one run. Each `then` is called on the driver's thread."""

    def __init__(self, run: RunState) -> None:
        self._run = run
        self.steps: set[StepState] = set()
        """Those that wait. Taking one out discards what is read for it."""

    def expand(self, step: StepState, then: Callable[[Future[StepInput]], None]) -> None:
        run, expanded = self._run, Future[StepInput]()

        def work() -> None:
            try:
                expanded.set_result(expand_input(step.node, activity_for(step.node, run.host.types), run))
            except Exception as error:
                expanded.set_exception(error)
            run.post(partial(self._finish, step, partial(then, expanded)))

        self._launch(step, work)

    def keep(self, step: StepState, done: Try, then: Callable[[Done], None]) -> None:
        """The result of an earlier run takes a turn like a new one."""
        run = self._run

        def deliver(outcome: Done) -> None:
            run.bytes_changed += HUGE_BYTES
            self._finish(step, partial(then, outcome))

        def work() -> None:
            turn = Turn(run.host.turns, run.execution.workflow_id, run.dropped, silently)
            try:
                turn.take(HUGE_BYTES)
                outcome = kept_outcome(run, step.node, done)
                hand_over(run, step, outcome, partial(deliver, outcome))
            except Exception as error:
                # The run fails, not the step, whose failure could be tolerated or undone by later steps.
                run.post(partial(self._finish, step, partial(_raise, error)))
            finally:
                turn.end()

        self._launch(step, work)

    def _launch(self, step: StepState, work: Action) -> None:
        self.steps.add(step)
        self._run.host.launch(work, self._run.execution.lane)

    def _finish(self, step: StepState, then: Action) -> None:
        if step in self.steps:
            self.steps.remove(step)
            then()


def _raise(error: Exception) -> None:
    raise error
