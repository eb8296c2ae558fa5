"""Records which steps wait for something scarce, and who has it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from executions.activities.contract import Scarce
from executions.engine.run_state import RunState
from executions.engine.step_state import StepState
from executions.models.capacity import StepWait


@contextmanager
def recording(run: RunState, step: StepState, scarce: Scarce) -> Iterator[None]:
    """For the step's thread. The row comes and goes with the run's own commits."""
    wait = StepWait(
        execution_id=run.id,
        epoch=run.execution.epoch,
        position=step.node.index,
        things=scarce.things[:100],
        holder=scarce.holder,
        since=run.host.clock(),
    )

    def store() -> None:
        StepWait.objects.bulk_create([wait], ignore_conflicts=True)

    def remove() -> None:
        StepWait.objects.filter(pk=wait.pk).delete()

    def change(write: Callable[[], None]) -> None:
        if store in run.changes.writes:
            # The wait was over before the next commit.
            run.changes.writes.remove(store)
        else:
            run.changes.writes.append(write)
            run.touch(step)

    run.post(lambda: change(store))
    try:
        yield
    finally:
        run.post(lambda: change(remove))
