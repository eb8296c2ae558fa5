"""A step's context, with a stop token of its own."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

from executions.activities.contract import StepContext
from executions.stopping import StopToken


def view_of(step: StepContext, stop: StopToken, **replaced: Any) -> StepContext:
    """For code that takes a step, but must also stop with one tool call or with the time budget."""
    return cast(StepContext, _View(step, stop=stop, **replaced))


class _View:
    def __init__(self, step: StepContext, **replaced: Any) -> None:
        self._step = step
        vars(self).update(replaced)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._step, name)

    def queued(self, reason: str) -> AbstractContextManager[None]:
        """The engine would hand a queued step to another worker when this one stops, and lose the work."""
        return nullcontext()
