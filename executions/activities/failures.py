"""What a failed call means for its step: surely nothing happened, or something may have."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from executions.activities.contract import Failed, Failure, Outcome, StepContext, StepError
from executions.connectors.errors import OutboundError
from executions.connectors.stopping import Stopped


class PermanentError(StepError):
    """Fails the step in a way that no retry can mend."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Failure.PERMANENT)


@contextmanager
def failing_step(error_type: type[StepError] = StepError) -> Iterator[None]:
    """Wraps a call that changes nothing, so that its OutboundError fails the step."""
    try:
        yield
    except OutboundError as error:
        raise error_type(str(error), _kind_of(error)) from None


def outcome_of(call: Callable[[], Outcome], step: StepContext, subject: str = "") -> Outcome:
    """A call that writes must announce that with `step.before_effect`. `subject` begins each error."""
    lead = f"{subject}: " if subject else ""
    try:
        return call()
    except OutboundError as error:
        may_have_acted = error.was_sent and step.effect_began
        if may_have_acted and error.cause in ("lost", "timeout"):
            return Failed(f"{lead}{error} The outcome is unknown.", Failure.UNKNOWN)
        return Failed(f"{lead}{error}", _kind_of(error), in_doubt=may_have_acted)
    except Stopped:
        if step.effect_began:
            return Failed(f"{lead}It had been sent, so it may have taken effect.", Failure.UNKNOWN)
        raise


def _kind_of(error: OutboundError) -> Failure:
    return Failure.PERMANENT if error.cause == "invalid" else Failure.TRANSIENT
