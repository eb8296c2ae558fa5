"""What the engine asks of the features that are built on it. The app fills these in when it is ready."""

from collections.abc import Callable, Mapping
from typing import Protocol

from executions.activities.contract import Done, Failed
from executions.engine.entry import Check
from executions.engine.run_state import RunState
from executions.engine.step_state import StepState
from executions.engine.surroundings import Debugging, Override
from workflows.definition.values import Json


class Breakpoints(Protocol):
    """Those of one debug run."""

    @property
    def holds_a_step(self) -> bool: ...

    def pauses(self, step: StepState) -> bool:
        """Asked as a step is about to start. If so, the step is Paused now."""

    def lets_go(self, resume: Mapping[str, Json]) -> StepState | None:
        """The step that a resume signal is for, unless it is not paused any more."""


breakpoints_of: Callable[[RunState, Debugging], Breakpoints]

override: Override
"""Puts the values that a person gave into a run's data."""

check_key: Check
"""Takes a step's once-key, on its thread. An outcome stands in for that of the activity."""

leave_key: Callable[[RunState, StepState, Done | Failed], Failed | None]
"""Gives it up after an attempt. If the effect is now unknown, returns the failure that says what to do."""
