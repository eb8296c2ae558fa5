"""What a failed call means for its step: surely nothing happened, or something may have."""

from collections.abc import Callable

from executions.activities.contract import Failed, Failure, Outcome, StepContext
from executions.outbound.errors import OutboundError
from executions.stopping import Stopped


def outcome_of(call: Callable[[], Outcome], step: StepContext) -> Outcome:
    """A call that writes must announce that with `step.before_effect`."""
    try:
        return call()
    except OutboundError as error:
        may_have_acted = error.was_sent and step.effect_began
        if may_have_acted and error.cause == "lost":
            return Failed(f"{error} The outcome is unknown.", Failure.UNKNOWN)
        kind = Failure.PERMANENT if error.cause == "invalid" else Failure.TRANSIENT
        return Failed(str(error), kind, in_doubt=may_have_acted)
    except Stopped:
        if not step.effect_began:
            raise
        return Failed("It had been sent, so it may have taken effect.", in_doubt=True)
