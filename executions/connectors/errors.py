from typing import Literal

Cause = Literal["invalid", "unreachable", "rejected", "lost", "timeout"]


class OutboundError(Exception):
    """A call that did not work. The message is written for the operator.

    `invalid` will not work at another try either, `rejected` is the other side's answer, and `lost` is a
    connection that broke. `was_sent` means that the other side may have acted on the call.
    """

    def __init__(self, message: str, cause: Cause, *, was_sent: bool = False) -> None:
        super().__init__(message)
        self.cause = cause
        self.was_sent = was_sent
