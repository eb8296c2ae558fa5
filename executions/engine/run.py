"""Takes one run from its start to its end, on the driver's thread. It never touches the database."""

import heapq
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from executions.engine import hooks
from executions.engine.attempts import Attempts
from executions.engine.entry import StopCause
from executions.engine.planner import Decisions, Planner
from executions.engine.run_state import THE_RUN, Action, Host, RunState
from executions.engine.step_state import Phase, StepState, shown
from executions.engine.storage import lifecycle
from executions.engine.storage.claiming import Claimed, Message
from executions.engine.surroundings import Debugging
from executions.masking.sealing import recover
from executions.models import Execution, Signal
from executions.states import LIVE, UNDER_WAY, Ending, RunOutcome, Status
from executions.wording import seconds_text
from workflows.definition import conditions, firing
from workflows.definition.bus import DataBus
from workflows.definition.evaluation import Evaluation, Mask
from workflows.definition.graph import Edge
from workflows.definition.parameters import InvalidInputs, declared_parameters, supplied_inputs

logger = logging.getLogger(__name__)

NO_TRIGGER = "The workflow has no enabled trigger, so there is nothing to start from."
_COMMIT_DELAY_SECONDS = 0.1
"""Changes that nobody waits for are gathered this long, so that a quick run is one commit."""
_SECONDS_FOR_THE_NEXT_EFFECT = 0.02
"""The next step is likely to announce an effect within this time, and one commit then stores both."""


class UndecidedEdge(Exception):
    """Fails the run."""


class EdgeConditions:
    """Evaluates the conditions on a run's edges, as the planner asks for them."""

    def __init__(self, bus: DataBus, mask: Mask) -> None:
        self._bus, self._mask = bus, mask
        self._closed: dict[Edge, Evaluation] = {}

    def holds(self, edge: Edge) -> bool | None:
        graph = self._bus.graph
        try:
            if (condition := conditions.edge_condition(edge, graph)) is None:
                return True
            evaluation = Evaluation(self._bus, graph.nodes[edge.target], self._mask)
            verdict = evaluation.holds(condition)
        except conditions.InvalidCondition as error:
            ends = f"{graph.nodes[edge.source].id} -> {graph.nodes[edge.target].id}"
            raise UndecidedEdge(f"Edge '{edge.id}' ({ends}) has an invalid condition: {error}") from None
        if not verdict:
            self._closed[edge] = evaluation
        return verdict

    def compared(self, edge: Edge) -> str:
        """For an edge that was found closed."""
        return self._closed[edge].describe()


class Run:
    def __init__(self, claimed: Claimed, host: Host, post: Callable[["Run", Action], None]) -> None:
        if claimed.unreadable:
            raise claimed.unreadable
        self.execution = execution = claimed.execution
        self.id = execution.pk
        self.state = state = RunState(claimed, host, partial(post, self), hooks.override)
        self.attempts = Attempts(state, self._step_ended)
        self.is_leaving = False
        """The run is ended or parked, and only its last commit remains."""
        self._graph, self._clock = claimed.graph, host.clock
        self._ending: Ending | None = None

        debugging = Debugging.unsealed(execution.sealed_debugging)
        if debugging.tested_node and not claimed.rows:
            self._isolate(debugging.tested_node)
        self._unsettled = sum(step.status in LIVE for step in state.steps)
        is_debug = execution.mode == Execution.Mode.DEBUG
        self._breakpoints = hooks.breakpoints_of(state, debugging) if is_debug else None
        edges = EdgeConditions(state.bus, state.mask_operand)
        known = {step.node.index: step.status for step in state.steps}
        self._planner = Planner(claimed.graph, edges.holds, known, edges.compared)

    def begin(self, messages: Iterable[Message] = ()) -> None:
        """Start a new run, or carry on with a restored one. A cancel among the messages comes first."""
        execution = self.execution
        was_under_way = [step for step in self.state.steps if step.status in UNDER_WAY]
        is_new = all(step.status is Status.PENDING for step in self.state.steps)
        if execution.stopping_as:
            self.stop(
                Ending(Status(execution.stopping_as), RunOutcome(execution.outcome), execution.error_message)
            )
        elif self._graph.nodes and not (self._graph.roots or was_under_way):
            self.stop(Ending.failed(NO_TRIGGER))
        elif is_new and (why := self._why_not_start()):
            self.stop(Ending.failed(why))
        if execution.timeout_seconds:
            self.state.set_alarm(self._admitted_at + timedelta(seconds=execution.timeout_seconds))
            self.ring_alarms()
        for message in sorted(messages, key=lambda message: message.kind != Signal.Kind.CANCEL):
            self._file(message, enter=False)
        self._plan(lambda: self._planner.begin(firing.idle_triggers(self._graph, execution.trigger_node)))
        for step in was_under_way:
            if step.status is Status.RUNNING:
                self.attempts.resume(step)

    def receive(self, *messages: Message) -> None:
        """A step is entered once for all that it gets."""
        for waiter in dict.fromkeys([self._file(message, enter=True) for message in messages]):
            if waiter and waiter.inbox and waiter not in self.attempts.in_flight:
                self.attempts.enter(waiter)

    def _file(self, message: Message, *, enter: bool) -> StepState | None:
        """A signal for a waiting step is consumed when that step has acted on it, and any other now."""
        waiter = None
        match message.kind:
            case Signal.Kind.CHILD_ENDED:
                position, attempt = message.caller
                caller = None if position is None else self.state.steps[position]
                if caller and caller.phase is Phase.WAITING and caller.attempt == attempt:
                    self.state.hide(message.secrets)
                    waiter = caller
            case Signal.Kind.EVENT:
                waiter = next((step for step in self.state.steps if step.awaited_event == message.text), None)
            case Signal.Kind.RESUME:
                if self._breakpoints and (paused := self._breakpoints.lets_go(message.resume)):
                    paused.begin(self._clock())
                    if enter:
                        self.attempts.enter(paused)
            case Signal.Kind.CANCEL:
                self.stop(Ending.cancelled(message.text))
            case _:
                logger.warning("run %s: ignored a signal of the unknown kind %r", self.id, message.kind)
        if waiter:
            waiter.inbox[message.signal_id] = message.child
        else:
            self.state.changes.consumed_signals.append(message.signal_id)
        return waiter

    def stop(self, ending: Ending) -> None:
        """End early. The run stays live until the steps that are under way have let go."""
        if self._ending:
            return
        self._ending = ending = Ending(
            ending.status, ending.outcome, shown(ending.message, self.state.redactor)
        )
        self.state.changes.fields |= {
            "stopping_as": ending.status,
            "outcome": ending.outcome,
            "error_message": ending.message,
        }
        self.state.is_urgent = True
        for step in self.state.steps:
            if step.status is Status.PENDING:
                self._settle(step, Status.SKIPPED, ending.step_reason)
            elif step.status in UNDER_WAY:
                self._cancel(step, ending.step_reason)

    @property
    def next_alarm(self) -> datetime | None:
        while self.state.alarms:
            when, index = self.state.alarms[0]
            if index == THE_RUN or when in self.attempts.times_of(self.state.steps[index]):
                return when
            heapq.heappop(self.state.alarms)
        return None

    @property
    def commit_delay(self) -> float:
        """How many seconds its changes can wait for their commit."""
        if self.state.is_urgent:
            return 0
        if self.state.has_acted:
            return _SECONDS_FOR_THE_NEXT_EFFECT if self.attempts.in_flight else 0
        return _COMMIT_DELAY_SECONDS

    def ring_alarms(self) -> None:
        now = self._clock()
        while (when := self.next_alarm) and when <= now:
            _, index = heapq.heappop(self.state.alarms)
            if index != THE_RUN:
                self.attempts.alarm(self.state.steps[index], when)
            elif self._unsettled:
                message = f"The run timed out after {seconds_text(self.execution.timeout_seconds or 0)}."
                self.stop(Ending(Status.CANCELLED, RunOutcome.FAILED, message))

    def advance(self) -> None:
        """Call after every event. Afterwards nothing is due, so parking the run cannot put anything off."""
        self.attempts.conclude_early_outcomes()
        self.ring_alarms()
        self.attempts.conclude_early_outcomes()
        if self._breakpoints:
            status = Status.PAUSED if self._breakpoints.holds_a_step else Status.RUNNING
            if status != self.execution.status:
                self.execution.status = self.state.changes.fields["status"] = status
        if not (self._unsettled or self.attempts.in_flight or self.is_leaving):
            ending = self._ending or self._natural_ending()
            ending = replace(ending, message=self.state.redactor.mask(ending.message))
            self._leave(lifecycle.ended_fields(ending) | {"completed_at": self._clock()})

    def park(self) -> None:
        """Give the run up until it has something to do. No step may be in flight."""
        self._note_progress()
        self._leave({"owner": None, "wake_at": self._clock() if self.attempts.held_back else self.next_alarm})

    def drop(self) -> None:
        """The run is someone else's now."""
        self.is_leaving = True
        self.attempts.stop_all(StopCause.HANDOVER)
        self.state.dropped.request()
        # Both point back here, so the run's results would stay until the garbage collector's next round.
        self.state.post = lambda action: None
        self.attempts.ended = lambda step, status, reason: None

    @property
    def _admitted_at(self) -> datetime:
        return self.execution.admitted_at or self.execution.created_at

    def _why_not_start(self) -> str:
        run = self.execution
        if run.trigger_node and (given := recover(run.inputs_json, run.sealed_inputs, set())):
            try:
                supplied_inputs(declared_parameters(self._graph), given)
            except InvalidInputs as error:
                return str(error)
        return firing.why_nothing_starts(self._graph, run.trigger_node)

    def _isolate(self, node_id: str) -> None:
        for step in self.state.steps:
            if step.node.id == node_id:
                step.begin(self._clock())
            else:
                step.status, step.reason = Status.SKIPPED, "Only one step was tested."

    def _step_ended(self, step: StepState, status: Status, reason: str) -> None:
        self._settle(step, status, reason)
        if step.result:
            self.state.bus.results[step.node.index] = step.result
            self._note_progress()
        self._plan(lambda: self._planner.settle(step.node.index, status))

    def _plan(self, ask_planner: Callable[[], Decisions]) -> None:
        if self._ending:
            return
        try:
            decisions = ask_planner()
        except UndecidedEdge as error:
            self.stop(Ending.failed(str(error)))
            return
        for index, (status, reason) in decisions.items():
            step = self.state.steps[index]
            if status is Status.RUNNING:
                if not (self._breakpoints and self._breakpoints.pauses(step)):
                    self.attempts.start(step)
            elif status is Status.CANCELLED:
                self._cancel(step, reason)
            else:
                self._settle(step, status, reason)

    def _cancel(self, step: StepState, reason: str) -> None:
        was_interrupted = step.in_doubt and step not in self.attempts.in_flight
        self.attempts.cancel(step)
        if was_interrupted:
            step.in_doubt, reason = True, f"Interrupted, outcome unknown. {reason}"
        self._settle(step, Status.CANCELLED, reason)

    def _settle(self, step: StepState, status: Status, reason: str = "") -> None:
        step.status, step.reason = status, reason
        step.completed_at = self._clock() if step.started_at else None
        self._unsettled -= 1
        self.state.touch(step)

    def _natural_ending(self) -> Ending:
        failed = [step for step in self.state.steps if step.status is Status.FAILED and not step.is_partial]
        if not failed:
            partial = any(step.is_partial for step in self.state.steps)
            return Ending(Status.SUCCEEDED, RunOutcome.PARTIAL if partial else RunOutcome.OK)
        first = min(failed, key=lambda step: step.started_at or self._admitted_at)
        error = shown(first.result.error if first.result else "", self.state.redactor)
        more = f" (+{len(failed) - 1} more failed activities)" if len(failed) > 1 else ""
        return Ending.failed(f'Activity "{first.node.label}" failed: {error}{more}')

    def _note_progress(self) -> None:
        if self.execution.losses:
            self.execution.losses = self.state.changes.fields["losses"] = 0

    def _leave(self, fields: Mapping[str, object]) -> None:
        self.state.changes.fields |= fields
        self.is_leaving = self.state.is_urgent = True
