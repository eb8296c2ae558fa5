"""The states of runs and steps. Free of Django, so that the planner can use them."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    SKIPPED = "Skipped"
    CANCELLED = "Cancelled"
    PAUSED = "Paused"


UNDER_WAY = (Status.RUNNING, Status.PAUSED)
LIVE = (Status.PENDING, *UNDER_WAY)
WITH_RESULT = (Status.SUCCEEDED, Status.FAILED)

LOSSES_OF_A_SUSPECT = 2
"""A run that loses its driver this often without progress is kept away from the ordinary runs."""


class RunOutcome(StrEnum):
    OK = "ok"
    PARTIAL = "partial"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Ending:
    """How a run ends."""

    status: Status
    outcome: RunOutcome
    message: str = ""

    @classmethod
    def failed(cls, message: str) -> "Ending":
        return cls(Status.FAILED, RunOutcome.FAILED, message)

    @classmethod
    def cancelled(cls, message: str) -> "Ending":
        return cls(Status.CANCELLED, RunOutcome.CANCELLED, message)

    @property
    def step_reason(self) -> str:
        """Why a step was cut short or never started."""
        return f"The run ended early. {self.message}"
