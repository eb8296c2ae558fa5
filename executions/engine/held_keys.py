"""How a run's steps leave their once-keys. It is stored in one transaction with how they ended."""

from typing import TYPE_CHECKING

from executions.activities.contract import Done, Failed, Failure
from executions.engine.step_state import StepState, shown
from executions.once.keys import Release, State, sealed_result

if TYPE_CHECKING:
    from executions.engine.run import Run


class HeldKeys:
    def __init__(self, run: "Run") -> None:
        self._run = run

    def leave(self, step: StepState, outcome: Done | Failed) -> bool:
        """True if the step has a key and leaves its outcome unknown."""
        if not _has_key(step):
            return False
        if isinstance(outcome, Done):
            self._store(Release(step.node.index, State.DONE, sealed_result(outcome, self._run.redactor)))
        elif outcome.in_doubt or outcome.kind is Failure.UNKNOWN:
            self.leave_unknown(step, outcome.error)
            return True
        else:
            self._store(Release(step.node.index))
        return False

    def leave_unknown(self, step: StepState, why: str) -> None:
        self._store(Release(step.node.index, State.UNKNOWN, note=shown(why, self._run.redactor)))

    def leave_cancelled(self, step: StepState, left: Done | Failed | None, *, may_have_acted: bool) -> None:
        cut_short = Failed("It was cancelled while it ran.", in_doubt=may_have_acted)
        self.leave(step, left if isinstance(left, Done) else cut_short)

    def _store(self, release: Release) -> None:
        self._run.changes.released_keys.append(release)
        self._run.is_urgent = True


def _has_key(step: StepState) -> bool:
    """By what is written, since a step that was restored may not be able to expand its config again."""
    return bool(step.node.config.get("once"))
