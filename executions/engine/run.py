"""One run in a driver's memory. Only the driver's thread changes it, and it never touches the database."""

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Protocol, TypeVar
from uuid import UUID

from executions.activities.contract import ChildResult
from executions.debugging.state import Debugging
from executions.engine.attempts import Attempts
from executions.engine.breakpoints import Breakpoints, Resume
from executions.engine.edges import Edges, UndecidedEdge
from executions.engine.entry import StopCause
from executions.engine.planner import Decisions, Planner
from executions.engine.step_state import StepState, from_row, shown, to_row
from executions.engine.storage import lifecycle
from executions.engine.storage.changes import Changes
from executions.engine.surroundings import Layer, bus_for, learn_at_start
from executions.masking.family import Family, Secrets
from executions.masking.sealing import protect
from executions.models import Execution, Step
from executions.states import LIVE, UNDER_WAY, Ending, RunOutcome, Status
from executions.wording import seconds_text
from nodepilot.core.redaction import MASK
from workflows.definition import firing
from workflows.definition.catalog import NodeType
from workflows.definition.graph import Graph, Node
from workflows.definition.sensitive import is_secret_by_place
from workflows.definition.templates import Reference
from workflows.definition.values import Json
from workflows.resources.globals.values import Globals
from workflows.uses import Authority

T = TypeVar("T")

_THE_RUN = -1
NO_TRIGGER = "The workflow has no enabled trigger, so there is nothing to start from."


class Host(Protocol):
    """What a run needs from its driver."""

    types: Mapping[str, NodeType]
    clock: Callable[[], datetime]
    lease_id: UUID
    is_rehearsal: bool
    """Then steps write neither once-keys nor log lines."""

    def launch(self, entry: Callable[[], None]) -> None: ...

    def post(self, run: "Run", action: Callable[[], None]) -> None:
        """Have the driver's thread do something to the run."""

    def query(self, function: Callable[[], T]) -> T: ...

    def confirm_lease(self) -> None: ...

    def child_results(self, run: "Run", position: int, attempt: int) -> list[ChildResult]: ...


@dataclass(frozen=True)
class Claimed:
    """Everything that the database has on a run."""

    execution: Execution
    workflow_name: str
    graph: Graph
    rows: list[Step]
    globals: Globals
    authority: Callable[[], Authority]
    """Makes a new one each time, since rights may change while a run lasts."""
    achieved: Mapping[int, Step]
    """Results to keep instead of running their steps, by position."""
    layers: Sequence[Layer] = (Layer(),)
    unreadable: Exception | None = None
    family: Family = field(default_factory=Family)


@dataclass(frozen=True)
class Message:
    """A signal: the end of a child, a paused step's resumption, or else a request to cancel."""

    signal_id: UUID
    run_id: UUID
    text: str = ""
    child: ChildResult | None = None
    caller: tuple[int | None, int | None] = (None, None)
    """The position and attempt of the step that started the child."""
    secrets: frozenset[str] = frozenset()
    resume: Resume | None = None


class Run:
    def __init__(self, claimed: Claimed, host: Host) -> None:
        if claimed.unreadable:
            raise claimed.unreadable
        self.host = host
        self.execution = execution = claimed.execution
        self.id = execution.pk
        self.authority = claimed.authority
        self.changes = Changes(execution)
        self.is_urgent = False
        """Someone waits for the changes, or losing them in a crash would cost something."""
        self.is_leaving = False
        """The run is ended or parked, and only its last commit remains."""
        self.steps = Attempts(self, claimed.achieved)
        self._graph = graph = claimed.graph
        self._alarms: list[tuple[datetime, int]] = []
        self.has_started_children = False
        self.secrets = Secrets(claimed.family, claimed.globals.redactor)
        self.redactor = self.secrets.redactor
        self._ending: Ending | None = None

        secrets: set[str] = set()
        stored = {row.position: from_row(row, graph.nodes[row.position], secrets) for row in claimed.rows}
        self.states = [stored.get(node.index) or StepState(node) for node in graph.nodes]
        self._changed = {step.node.index for step in self.states if step.node.index not in stored}
        debugging = Debugging.unsealed(execution.sealed_debugging)
        if debugging.tested_node and not stored:
            self._isolate(debugging.tested_node)
        self._unsettled = sum(step.status in LIVE for step in self.states)
        self._breakpoints = Breakpoints(self, debugging) if execution.mode == Execution.Mode.DEBUG else None

        *around, own = claimed.layers
        results = {step.node.id: step.result for step in stored.values() if step.result}
        layers = [*around, own.with_run(execution, results, secrets)]
        self.bus = bus_for(graph, layers, claimed.globals, host.types, claimed.workflow_name)
        learn_at_start(self.secrets, graph, layers)
        edges = Edges(self.bus, self.mask_operand)
        known = {step.node.index: step.status for step in self.states}
        self._planner = Planner(graph, edges.holds, known, edges.compared)

    def begin(self, messages: Iterable[Message] = ()) -> None:
        """Start a new run, or carry on with a restored one. A cancel among the messages comes first."""
        execution = self.execution
        was_under_way = [step for step in self.states if step.status in UNDER_WAY]
        is_new = all(step.status is Status.PENDING for step in self.states)
        if execution.stopping_as:
            self.stop(
                Ending(Status(execution.stopping_as), RunOutcome(execution.outcome), execution.error_message)
            )
        elif self._graph.nodes and not (self._graph.roots or was_under_way):
            self.stop(Ending.failed(NO_TRIGGER))
        elif is_new and (why := firing.why_nothing_starts(self._graph, execution.trigger_node)):
            self.stop(Ending.failed(why))
        if execution.timeout_seconds:
            self.set_alarm(self._admitted_at + timedelta(seconds=execution.timeout_seconds))
            self.ring_alarms()
        for message in sorted(messages, key=lambda message: bool(message.child or message.resume)):
            self.receive(message, enter=False)
        self._plan(lambda: self._planner.begin(firing.idle_triggers(self._graph, execution.trigger_node)))
        for step in was_under_way:
            if step.status is Status.RUNNING:
                self.steps.resume(step)

    def receive(self, message: Message, *, enter: bool = True) -> None:
        position, attempt = message.caller
        step = None if position is None else self.states[position]
        if message.child and step and step.is_waiting and step.attempt == attempt:
            self.hide(message.secrets)
            step.ended_children[message.signal_id] = message.child
            if enter and not step.entry:
                self.steps.enter(step)
            return
        self.changes.consumed_signals.append(message.signal_id)
        if message.resume:
            if self._breakpoints and self._breakpoints.lets_go(message.resume):
                self.states[message.resume.position].begin(self.host.clock())
                if enter:
                    self.steps.enter(self.states[message.resume.position])
        elif not message.child:
            self.stop(Ending.cancelled(message.text))

    def stop(self, ending: Ending) -> None:
        """End early. The run stays live until the steps that are under way have let go."""
        if self._ending:
            return
        self._ending = ending = Ending(ending.status, ending.outcome, shown(ending.message, self.redactor))
        self.changes.fields |= {
            "stopping_as": ending.status,
            "outcome": ending.outcome,
            "error_message": ending.message,
        }
        self.is_urgent = True
        for step in self.states:
            if step.status is Status.PENDING:
                self._settle(step, Status.SKIPPED, ending.step_reason)
            elif step.status in UNDER_WAY:
                self._cancel(step, ending.step_reason)

    def finish_step(self, step: StepState, remark: str = "") -> None:
        """The step has its result."""
        assert step.result is not None
        status = Status.SUCCEEDED if step.result.success else Status.FAILED
        self.bus.results[step.node.index] = step.result
        self._settle(step, status, remark if step.attempt else "Kept from the run that this one retries.")
        self._note_progress()
        self._plan(lambda: self._planner.settle(step.node.index, status))

    def skip_step(self, step: StepState, reason: str) -> None:
        """The planner chose it, and yet it does not run."""
        self._settle(step, Status.SKIPPED, reason)
        self._plan(lambda: self._planner.settle(step.node.index, Status.SKIPPED))

    def was_fired(self, node: Node) -> bool:
        is_tested = node.is_trigger and self.execution.mode == Execution.Mode.TEST
        return is_tested or firing.was_fired(node, self._graph, self.execution.trigger_node)

    def set_return_data(self, values: Mapping[str, Json], reveal: Sequence[str]) -> None:
        masked, sealed = protect(values, self.redactor, reveal)
        self.changes.fields |= {"return_json": masked, "sealed_return": sealed}

    def hide(self, secrets: Iterable[str]) -> None:
        """Safe to call from a step's thread."""
        self.secrets.learn(secrets)

    def mask_operand(self, value: Json, sources: list[Reference]) -> Json:
        """A value that a condition compared or the debugger lists, as people may see it."""
        if any(is_secret_by_place(each, self._graph, is_text=isinstance(value, str)) for each in sources):
            return MASK
        return self.redactor.mask_json(value)

    def touch(self, step: StepState) -> None:
        self._changed.add(step.node.index)

    def commit_then(self, proceed: Callable[[], None]) -> None:
        self.is_urgent = True
        self.changes.after_commit.append(proceed)

    def set_alarm(self, when: datetime, step: StepState | None = None) -> None:
        heapq.heappush(self._alarms, (when, step.node.index if step else _THE_RUN))

    @property
    def next_alarm(self) -> datetime | None:
        while self._alarms:
            when, index = self._alarms[0]
            if index == _THE_RUN or when in self.steps.times_of(self.states[index]):
                return when
            heapq.heappop(self._alarms)
        return None

    def ring_alarms(self) -> None:
        now = self.host.clock()
        while (when := self.next_alarm) and when <= now:
            _, index = heapq.heappop(self._alarms)
            if index != _THE_RUN:
                self.steps.alarm(self.states[index], when)
            elif self._unsettled:
                message = f"The run timed out after {seconds_text(self.execution.timeout_seconds or 0)}."
                self.stop(Ending(Status.CANCELLED, RunOutcome.FAILED, message))

    def advance(self) -> None:
        """Call after every event. Afterwards nothing is due, so parking the run cannot put anything off."""
        self.steps.conclude_early_outcomes()
        self.ring_alarms()
        self.steps.conclude_early_outcomes()
        if self._breakpoints:
            status = Status.PAUSED if self._breakpoints.holds_a_step else Status.RUNNING
            if status != self.execution.status:
                self.execution.status = self.changes.fields["status"] = status
        if not (self._unsettled or self.steps.in_flight or self.is_leaving):
            ending = self._ending or self._natural_ending()
            ending = replace(ending, message=self.redactor.mask(ending.message))
            self._leave(lifecycle.ended_fields(ending) | {"completed_at": self.host.clock()})

    def park(self) -> None:
        """Give the run up until it has something to do. No step may be in flight."""
        self._note_progress()
        self._leave(
            {"owner": None, "wake_at": self.host.clock() if self.steps.held_back else self.next_alarm}
        )

    def drop(self) -> None:
        """The run is someone else's now."""
        self.is_leaving = True
        self.steps.stop_all(StopCause.HANDOVER)

    @property
    def has_changes(self) -> bool:
        return bool(self._changed or self.is_urgent or self.changes.fields or self.changes.consumed_signals)

    def take_changes(self) -> Changes:
        changes, self.changes = self.changes, Changes(self.execution)
        for step in (self.states[index] for index in self._changed):
            rows = changes.steps_with_input if step.input_changed else changes.steps
            rows.append(to_row(step, self.id, self.redactor))
            step.input_changed = False
        changes.secrets = self.secrets.take_unsaved()
        if changes.secrets or (changes.ends and self._may_end_its_family):
            changes.family = self.secrets.family
        self._changed = set()
        self.is_urgent = False
        return changes

    @property
    def _may_end_its_family(self) -> bool:
        run = self.execution
        return run.is_detached if run.parent_id else self.has_started_children or run.epoch > 1

    @property
    def _admitted_at(self) -> datetime:
        return self.execution.admitted_at or self.execution.created_at

    def _isolate(self, node_id: str) -> None:
        for step in self.states:
            if step.node.id == node_id:
                step.begin(self.host.clock())
            else:
                step.status, step.reason = Status.SKIPPED, "Only one step was tested."

    def _plan(self, ask_planner: Callable[[], Decisions]) -> None:
        if self._ending:
            return
        try:
            decisions = ask_planner()
        except UndecidedEdge as error:
            self.stop(Ending.failed(str(error)))
            return
        for index, (status, reason) in decisions.items():
            step = self.states[index]
            if status is Status.RUNNING:
                if not (self._breakpoints and self._breakpoints.pauses(step)):
                    self.steps.start(step)
            elif status is Status.CANCELLED:
                self._cancel(step, reason)
            else:
                self._settle(step, status, reason)

    def _cancel(self, step: StepState, reason: str) -> None:
        was_interrupted = step.in_doubt and not step.entry
        self.steps.cancel(step)
        if was_interrupted:
            step.in_doubt, reason = True, f"Interrupted, outcome unknown. {reason}"
        self._settle(step, Status.CANCELLED, reason)

    def _settle(self, step: StepState, status: Status, reason: str = "") -> None:
        step.status, step.reason = status, reason
        step.completed_at = self.host.clock() if step.started_at else None
        self._unsettled -= 1
        self.touch(step)

    def _natural_ending(self) -> Ending:
        failed = [step for step in self.states if step.status is Status.FAILED and not step.is_partial]
        if not failed:
            partial = any(step.is_partial for step in self.states)
            return Ending(Status.SUCCEEDED, RunOutcome.PARTIAL if partial else RunOutcome.OK)
        first = min(failed, key=lambda step: step.started_at or self._admitted_at)
        error = shown(first.result.error if first.result else "", self.redactor)
        more = f" (+{len(failed) - 1} more failed activities)" if len(failed) > 1 else ""
        return Ending.failed(f'Activity "{first.node.label}" failed: {error}{more}')

    def _note_progress(self) -> None:
        if self.execution.losses:
            self.execution.losses = self.changes.fields["losses"] = 0

    def _leave(self, fields: Mapping[str, object]) -> None:
        self.changes.fields |= fields
        self.is_leaving = self.is_urgent = True
