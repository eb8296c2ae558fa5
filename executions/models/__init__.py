from executions.models import agents, alerts, capacity, masking, search, totals  # noqa: F401
from executions.models.once import OnceKey
from executions.models.runs import (
    DriverLease,
    Event,
    Execution,
    ExecutionQuerySet,
    HostSlot,
    SharedInputs,
    Signal,
    Step,
)

__all__ = [
    "DriverLease",
    "Event",
    "Execution",
    "ExecutionQuerySet",
    "HostSlot",
    "OnceKey",
    "SharedInputs",
    "Signal",
    "Step",
]
