"""What an activity is given, and what it gives back."""

from abc import ABC, abstractmethod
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
from workflows.definition.values import MISSING, Json, StepResult, to_text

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
    shared: Sequence[str] = field(default=(), kw_only=True)
    """The names of the inputs that are the same in every call of this attempt. Large ones are stored once."""
    resumes: UUID | None = None
    """From `earlier_items`. Without it, a retry carries on from the call with the same index and item."""
    is_reserved: bool = False
    """`reserve_runs` has counted it. Otherwise the engine does, which can fail the step."""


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
    data_starts_at: int | None = None
    """If `data` was parsed from the end of `output`: from where. A large result then stores it only once."""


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
    """Enter `run` again with `state` at `until`, or sooner when a child ends or `event` comes."""

    reason: str
    state: Json
    until: datetime | None = None
    start: Sequence[ChildCall] = ()
    """Runs to start. They are stored in the same transaction as `state`, and cancelled with the step."""
    cancel_children: bool = False
    event: str = ""
    """The name for `verbs.deliver_event`, which refuses it from `until` on. It serves one wait per run."""


Outcome = Done | Failed | Wait


class StepError(Exception):
    """Fails the step from anywhere below `run`, with a message for the operator."""

    def __init__(self, message: str, kind: Failure = Failure.TRANSIENT) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(frozen=True)
class Scarce:
    """What a step waits for because other steps have it all. The dashboard and the doctor report it."""

    things: str
    """In the plural, such as "PowerShell hosts"."""
    holder: UUID | None
    """The workflow that has most of them. Its name must stay out of the reason, since not all may see it."""


class Queued(Protocol):
    def __call__(self, reason: str, scarce: Scarce | None = None, /) -> AbstractContextManager[None]: ...


@dataclass(eq=False)
class StepContext(ABC):
    """A step's only way to the rest of the run. It lives for one entry into `run`.

    `dataclasses.replace` makes one for a part of the work, for example with a stop token of its own.
    """

    run_id: UUID
    workflow_id: UUID
    node: Node
    target: str
    """The node's `targetMachineId` with its templates expanded; empty if it has none."""
    credential_id: str
    state: Json
    """What the last Wait of this attempt saved; None on the first entry."""
    ended_children: Sequence[ChildResult]
    """The child runs that ended since the last Wait. Each is delivered once."""
    event: Json
    """The payload of the event that the last Wait named; MISSING if it has not come."""
    memo: dict[str, Any]
    """A cache between entries of one attempt. It is empty again whenever the run was parked."""
    stop: StopToken
    lease_id: UUID
    """The driver's lease. Rows that point at it are deleted when the driver ends or dies."""
    once_key: str
    """The expanded `config.once.key`, or empty."""
    was_fired: bool
    """This is the trigger node that started the run. The engine itself handles `onlyWhenFired`."""
    predates_types: bool
    """The run began under a release in which values were text, so its workflow cannot be corrected."""
    result_limit: int
    """The most bytes that a result may hold."""
    graph: Graph
    """The workflow, or the loop body, that holds the step."""
    inputs: Mapping[str, Json]
    """The run's inputs, declared defaults included."""
    globals: Mapping[str, str]
    """Every global that could be read, secret ones with their real value."""
    mask: Callable[[str], str]
    """Gives a text without secrets. Results need no masking: the engine does that when it stores them."""
    show_target: Callable[[str, UUID], None]
    """Records the name and id of the registered machine that the step's target is."""
    queued: Queued
    """Wraps a wait for a scarce resource: shows the reason, and starts the timeout afresh after it."""
    before_effect: Callable[[], None]
    """Records that the effect is about to happen, and checks that this driver still owns the run.

    From here on a crash means "outcome unknown". Raises Stopped if the effect must not happen.
    """

    make_room: Callable[[int], None] = field(init=False, default_factory=lambda: lambda size: None)
    """Waits for a turn to bring a result of this many bytes into memory. The timeout stands still meanwhile.

    The turn lasts until the result is stored, so give it back with 0 before waiting for anything else.
    A context that `replace` made takes no turns.
    """

    @property
    @abstractmethod
    def effect_began(self) -> bool:
        """`before_effect` has returned."""

    @property
    @abstractmethod
    def now(self) -> datetime: ...

    @property
    @abstractmethod
    def loops(self) -> list[str]:
        """The ids of the loops, outermost first, in whose inline body the step lies."""

    @abstractmethod
    def globals_at_publishing(self) -> Sequence[str]:
        """The names, in lower case, of those that the workflow mentioned and that existed then."""

    @property
    @abstractmethod
    def plain_globals(self) -> Mapping[str, str]:
        """Those that hold no stored secret, whatever else the run masks."""

    @abstractmethod
    def ancestors(self) -> list[tuple[Node, StepResult]]:
        """The steps before this one that have a result."""

    @abstractmethod
    def placeholders(self, text: str) -> list[Placeholder]:
        """The templates in a script, in order. One without a value fails the step."""

    @abstractmethod
    def holds(self, condition: Json) -> bool:
        """Whether a condition tree is true for the ancestors' results. Unknown is not true."""

    @abstractmethod
    def hide(self, secret: str) -> None:
        """Mask this value too, in the run and in its parents and children."""

    @abstractmethod
    def log(self, level: int, message: str) -> None: ...

    @abstractmethod
    def query(self, function: Callable[[], T]) -> T:
        """Run ORM code on the driver's connection. It must be quick, and safe to repeat."""

    @abstractmethod
    def require_right(self, use: "Use", written: str = "") -> None:
        """Fails the step unless the run may use this. `written` is how the step names it."""

    @abstractmethod
    def find_workflow(self, name_or_id: str) -> Callee:
        """Fails the step unless this run may call the workflow."""

    @abstractmethod
    def own_body(self) -> Callee:
        """The graph that this step's config holds."""

    @abstractmethod
    def reserve_runs(self, callee: Callee, count: int) -> None:
        """Fails the step now unless the limit on runs from one start leaves room for this many."""

    @abstractmethod
    def earlier_items(self, callee: Callee, items: Sequence[Json]) -> Mapping[int, UUID]:
        """In a retry: the run that each item had before, by its index now.

        Fails the step if an item that had an effect may have come back in another form.
        """

    @abstractmethod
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

    def is_instant(self, config: Any, step: StepContext) -> bool:
        """True if `run` only reads, waits for nothing and has little to do. It then needs no thread."""
        return False

    def finds(self, config: Any, outcome: Done | Failed) -> bool | None:
        """As a `once.lookup`: whether the object is there, or None to judge by the result's data."""
        return False if to_text(outcome.params.get("statusCode")) in ("404", "410") else None

    def rehearsed(self, config: Any, result: Done) -> Done | Failed:
        """What the step makes of a result that a rehearsal's scenario gives it."""
        return result
