"""What an activity is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar
from uuid import UUID

from executions.connectors.stopping import StopToken
from workflows.definition.catalog import NodeType
from workflows.definition.graph import Graph, Node
from workflows.definition.templates import Placeholder
from workflows.definition.values import MISSING, Json, StepResult

if TYPE_CHECKING:
    from workflows.uses import Use

T = TypeVar("T")


@dataclass(frozen=True)
class Callee:
    """A workflow that this step may call, pinned to the version that was published when it was found."""

    workflow_id: str
    version_id: str
    name: str
    cluster: str
    is_body: bool = False
    """It is the calling step's own inline body."""


@dataclass(frozen=True)
class ChildCall:
    callee: Callee
    inputs: Mapping[str, Json]
    index: int | None = None
    timeout_seconds: float | None = None
    item: str = ""


@dataclass(frozen=True)
class ChildResult:
    execution_id: str
    index: int | None
    status: str
    partial: bool
    error: str
    return_data: Mapping[str, Json] | None
    in_doubt: bool
    """The outcome of one of its steps is unknown."""

    @property
    def succeeded(self) -> bool:
        return self.status == "Succeeded"

    @property
    def failure(self) -> "Failure":
        """Running it again would repeat a step whose outcome is unknown, so that is passed up."""
        return Failure.UNKNOWN if self.in_doubt else Failure.TRANSIENT


@dataclass(frozen=True)
class Done:
    output: str = ""
    params: Mapping[str, Json] = field(default_factory=dict)
    data: Json = MISSING
    """What `{{step.json}}` yields, if that is not the output read as JSON."""
    error: str = ""
    trace: str = ""
    partial: bool = False
    """Part of the work failed, so the run's outcome is at best `partial`."""
    returns: Mapping[str, Json] | None = None
    """Replaces the run's return data."""
    reveal: Sequence[str] = ()
    """The names in `returns` that the run's caller gets unmasked."""
    detach: Sequence[ChildCall] = ()
    """Runs to start without waiting. They are stored in the same transaction as this result."""
    items: Json = MISSING
    """What `{{step.items}}` yields."""
    withheld: Mapping[str, str] = field(default_factory=dict)
    """Why a param that the step has cannot be read, by its name."""
    warnings: Sequence[str] = ()


class Failure(Enum):
    TRANSIENT = "transient"  # the retry policy applies
    PERMANENT = "permanent"  # never retried
    UNKNOWN = "unknown"  # the effect may have happened; retried only with `retry.onUnknown`


@dataclass(frozen=True)
class Failed:
    error: str
    kind: Failure = Failure.TRANSIENT
    output: str = ""
    params: Mapping[str, Json] = field(default_factory=dict)
    data: Json = MISSING
    trace: str = ""
    in_doubt: bool = False
    """An ordinary failure after which the effect may still have happened, as with a 5xx. `once` heeds it."""
    items: Json = MISSING
    withheld: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    line: int | None = None
    """Where in its script the error arose."""


@dataclass(frozen=True)
class Wait:
    """Enter `run` again with `state` at `until` or when a child ends, whichever comes first."""

    reason: str
    state: Json
    until: datetime | None = None
    start: Sequence[ChildCall] = ()
    """Runs to start. They are stored in the same transaction as `state`, and cancelled with the step."""
    cancel_children: bool = False


Outcome = Done | Failed | Wait


class StepError(Exception):
    """Fails the step from anywhere below `run`, with a message for the operator."""

    def __init__(self, message: str, kind: Failure = Failure.TRANSIENT) -> None:
        super().__init__(message)
        self.kind = kind


class StepContext(Protocol):
    """A step's only way to the rest of the run. It lives for one entry into `run`."""

    run_id: UUID
    node: Node
    target: str
    """The node's `targetMachineId` with its templates expanded; empty if it has none."""
    credential_id: str
    state: Json
    """What the last Wait of this attempt saved; None on the first entry."""
    ended_children: Sequence[ChildResult]
    """The child runs that ended since the last Wait. Each is delivered once."""
    memo: dict[str, Any]
    """A cache between entries of one attempt. It is empty again whenever the run was parked."""
    stop: StopToken
    lease_id: UUID
    """The driver's lease. Rows that point at it are deleted when the driver ends or dies."""
    effect_began: bool
    """`before_effect` has returned."""
    once_key: str
    """The expanded `config.once.key`, or empty."""
    was_fired: bool
    """This is the trigger node that started the run. The engine itself handles `onlyWhenFired`."""
    result_limit: int
    """The most bytes that a result may hold."""

    @property
    def now(self) -> datetime: ...

    @property
    def graph(self) -> Graph:
        """The workflow, or the loop body, that holds the step."""

    @property
    def loops(self) -> list[str]:
        """The ids of the loops, outermost first, in whose inline body the step lies."""

    @property
    def inputs(self) -> Mapping[str, Json]:
        """The run's inputs, declared defaults included."""

    @property
    def globals(self) -> Mapping[str, str]:
        """Every global that could be read, secret ones with their real value."""

    def globals_at_publishing(self) -> Sequence[str]:
        """The names, in lower case, of those that the workflow mentioned and that existed then."""

    @property
    def plain_globals(self) -> Mapping[str, str]:
        """Those that hold no stored secret, whatever else the run masks."""

    def ancestors(self) -> list[tuple[Node, StepResult]]:
        """The steps before this one that have a result."""

    def placeholders(self, text: str) -> list[Placeholder]:
        """The templates in a script, in order. One without a value fails the step."""

    def holds(self, condition: Json) -> bool:
        """Whether a condition tree is true for the ancestors' results. Unknown is not true."""

    def mask(self, text: str) -> str:
        """The text without secrets. Results need no masking: the engine does that when it stores them."""

    def hide(self, secret: str) -> None:
        """Mask this value too, in the run and in its parents and children."""

    def log(self, level: int, message: str) -> None: ...

    def show_target(self, name: str, machine_id: UUID) -> None:
        """Record which registered machine the step's target is."""

    def queued(self, reason: str) -> AbstractContextManager[None]:
        """Wraps a wait for a scarce resource: shows the reason, and starts the timeout afresh after it."""

    def before_effect(self) -> None:
        """Record that the effect is about to happen, and check that this driver still owns the run.

        From here on a crash means "outcome unknown". Raises Stopped if the effect must not happen.
        """

    def query(self, function: Callable[[], T]) -> T:
        """Run ORM code on the driver's connection. It must be quick, and safe to repeat."""

    def require_right(self, use: "Use", written: str = "") -> None:
        """Fails the step unless the run may use this. `written` is how the step names it."""

    def find_workflow(self, name_or_id: str) -> Callee:
        """Fails the step unless this run may call the workflow."""

    def own_body(self) -> Callee:
        """The graph that this step's config holds."""

    def child_results(self) -> list[ChildResult]:
        """Every child run of this attempt, by index."""


class Activity(NodeType):
    """A node type that the engine can run."""

    announces_effect: ClassVar[bool] = False
    """`run` calls `before_effect` itself, as late as it can, or its only effect is to start child runs.

    Otherwise the engine calls it before `run`, unless the config only reads.
    """

    may_fail_halfway: ClassVar[bool] = False
    """It runs the author's own code or steps, so a failure after it began leaves its once-key unknown."""

    is_outside: ClassVar[bool] = True
    """False for an action that only computes. Rehearsals replace all other actions."""

    def run(self, config: Any, step: StepContext) -> Outcome:
        """Runs on a thread of its own, and returns soon after `step.stop` is requested.

        Whatever it returns after a timeout or cancel, the engine keeps its output and error text.
        """
        raise StepError(f"The node type '{self.name}' does not define how it runs.", Failure.PERMANENT)
