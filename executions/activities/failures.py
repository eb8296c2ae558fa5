"""What a failed call means for its step: surely nothing happened, or something may have."""

from collections.abc import Callable

from executions.activities.contract import Failed, Failure, Outcome, StepContext
from executions.connectors.errors import OutboundError
from executions.connectors.stopping import Stopped


def outcome_of(call: Callable[[], Outcome], step: StepContext, subject: str = "") -> Outcome:
    """A call that writes must announce that with `step.before_effect`. `subject` begins each error."""
    lead = f"{subject}: " if subject else ""
    try:
        return call()
    except OutboundError as error:
        may_have_acted = error.was_sent and step.effect_began
        if may_have_acted and error.cause in ("lost", "timeout"):
            return Failed(f"{lead}{error} The outcome is unknown.", Failure.UNKNOWN)
        kind = Failure.PERMANENT if error.cause == "invalid" else Failure.TRANSIENT
        return Failed(f"{lead}{error}", kind, in_doubt=may_have_acted)
    except Stopped:
        if step.effect_began:
            return Failed(f"{lead}It had been sent, so it may have taken effect.", Failure.UNKNOWN)
        raise
