"""Takes a run's steps from their start to their result: entries, waits, timeouts and retries."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from executions.activities.contract import ChildCall, Done, Failed, Failure, Outcome, StepError, Wait
from executions.engine.children import add_child
from executions.engine.entry import Entry, StopCause
from executions.engine.held_keys import HeldKeys
from executions.engine.once import ASK_A_PERSON, Busy
from executions.engine.preparing import activity_for, expand_input, parse_config, secrets_in
from executions.engine.resuming import kept_result
from executions.engine.step_state import Skipped, StepState, shown
from executions.models import Step
from executions.states import UNDER_WAY
from executions.wording import seconds_text
from workflows.definition.config import NodeConfig, TriggerConfig
from workflows.definition.values import to_text

if TYPE_CHECKING:
    from executions.engine.run import Run

TIME_TO_LET_GO = timedelta(seconds=20)
"""How long a step may take to stop before the run goes on without it."""

_TIME_FOR_A_LATE_ENTRY = timedelta(seconds=5)
_SHORTEST_KEY_PAUSE, _LONGEST_KEY_PAUSE = timedelta(seconds=0.2), timedelta(seconds=15)
_INTERRUPTED = "Interrupted, outcome unknown: its worker stopped while the step was running."
_NOT_CONFIRMED = "The step did not confirm that it stopped, so it may still be running."


class Attempts:
    def __init__(self, run: "Run", achieved: Mapping[int, Step]) -> None:
        self._run = run
        self._achieved = achieved
        self._keys = HeldKeys(run)
        self.in_flight: set[Entry] = set()
        self.held_back = False
        """A step is due but was left for the next driver."""
        self._is_draining = False
        self._waiting_for_children: set[StepState] = set()
        self._early_outcomes: deque[tuple[StepState, Done | Failed | Skipped]] = deque()

    @property
    def awaits_children(self) -> bool:
        """Some step waits without a time, so for a child run."""
        return bool(self._waiting_for_children)

    def start(self, step: StepState) -> None:
        step.begin(self._run.host.clock())
        self.enter(step)

    def resume(self, step: StepState) -> None:
        """Carry on with a step that an earlier driver left under way."""
        if step.in_doubt and self._can_look_up(step):
            self._keys.leave_unknown(step, _INTERRUPTED)
            self._end_attempt(step, cancel_children=True)
            self.enter(step)
        elif step.in_doubt:
            self._early_outcomes.append((step, Failed(_INTERRUPTED, Failure.UNKNOWN)))
        elif step.ended_children or not (step.is_waiting or step.awaits_retry):
            self.enter(step)
        else:
            self._set_alarms(step)

    def enter(self, step: StepState) -> None:
        self._run.touch(step)
        if self._is_draining:
            self.held_back = True
            return
        try:
            self._prepare(step)
        except StepError as error:
            self._early_outcomes.append((step, Failed(str(error), error.kind)))
            return
        activity = activity_for(step.node, self._run.host.types)
        must_fire = isinstance(step.config, TriggerConfig) and step.config.only_when_fired
        if must_fire and not self._run.was_fired(step.node):
            self._early_outcomes.append((step, Skipped("Another trigger started this run.")))
            return
        if row := self._achieved.get(step.node.index):
            secrets: set[str] = set()
            if kept := kept_result(row, step, activity, self._run.redactor, secrets):
                self._run.hide(secrets)
                step.attempt = 0
                self._early_outcomes.append((step, kept))
                return
        step.entry = entry = Entry(self._run, step, activity)
        if not step.is_waiting:
            step.reason = ""
            self._restart_clock(entry)
        elif step.deadline:
            # What it waited for may have come in time while no worker was there to see it.
            self._stop_at(entry, max(step.deadline, self._run.host.clock() + _TIME_FOR_A_LATE_ENTRY))
        self.in_flight.add(entry)
        self._run.host.launch(entry)

    def conclude_early_outcomes(self) -> None:
        """Steps that end without an entry are concluded here, so that a row of them does not recurse."""
        while self._early_outcomes:
            self._conclude(*self._early_outcomes.popleft())

    def announce_effect(self, entry: Entry, proceed: Callable[[], None]) -> None:
        if self._is_draining:
            self._stop(entry, StopCause.HANDOVER)
        elif not entry.stop_cause:
            entry.step.in_doubt = True
            self._run.touch(entry.step)
            self._run.commit_then(proceed)

    def queue_changed(self, entry: Entry, reason: str) -> None:
        """The step waits for a resource, or with no reason has it now."""
        entry.is_queued = bool(reason)
        if self._is_draining and reason and not entry.effect_began:
            self._stop(entry, StopCause.HANDOVER)
        if entry.stop_cause:
            return
        entry.step.reason = reason
        self._run.touch(entry.step)
        if entry.step.is_waiting:
            return
        if reason:
            entry.alarm_at = None
        else:
            self._restart_clock(entry)

    def returned(self, entry: Entry, outcome: Outcome | Skipped | Busy | None) -> None:
        if entry not in self.in_flight:
            return
        self.in_flight.remove(entry)
        step = entry.step
        step.entry = None
        self._run.touch(step)
        self._run.is_urgent |= step.in_doubt
        step.in_doubt &= entry.effect_began
        left = outcome if isinstance(outcome, Done | Failed) else None
        if entry.stop_cause is StopCause.CANCEL:
            self._keys.leave_cancelled(step, left, may_have_acted=entry.effect_began)
            self._keep_what_it_left(entry, left)
        elif entry.stop_cause is StopCause.TIMEOUT:
            self._time_out(step, left)
        elif entry.stop_cause is StopCause.HANDOVER and not isinstance(outcome, Done):
            self.held_back = True
        elif isinstance(outcome, Wait):
            self._consume_signals(step, entry)
            self._wait(step, outcome)
        elif isinstance(outcome, Busy):
            self._wait_for_key(step, outcome)
        else:
            self._conclude(step, outcome or Failed(_INTERRUPTED, Failure.UNKNOWN), entry.remark)

    def cancel(self, step: StepState) -> None:
        if step.entry:
            self._stop(step.entry, StopCause.CANCEL)
        if step.is_waiting or not step.entry:
            self._keys.leave_cancelled(step, None, may_have_acted=step.in_doubt or step.is_waiting)
        self._end_attempt(step, cancel_children=True)

    def drain(self) -> None:
        """Start nothing new, and let what is running finish."""
        self._is_draining = True
        for entry in self.in_flight:
            if entry.is_queued and not entry.effect_began:
                self._stop(entry, StopCause.HANDOVER)

    def stop_all(self, cause: StopCause) -> None:
        for entry in self.in_flight:
            self._stop(entry, cause)

    def times_of(self, step: StepState) -> tuple[datetime | None, ...]:
        """The alarms that still matter."""
        return (step.entry.alarm_at,) if step.entry else (step.deadline, step.wake_at)

    def alarm(self, step: StepState, when: datetime) -> None:
        if step.entry and step.entry.stop_cause:
            self.returned(step.entry, Failed(_NOT_CONFIRMED, Failure.UNKNOWN))
        elif step.entry:
            self._stop(step.entry, StopCause.TIMEOUT)
        elif when == step.wake_at:
            if step.awaits_retry:
                step.attempt, step.wake_at = step.attempt + 1, None
            self.enter(step)
        else:
            self._time_out(step, None)

    def _prepare(self, step: StepState) -> NodeConfig:
        activity = activity_for(step.node, self._run.host.types)
        if not step.is_waiting:
            step.config = None
            step.input, step.input_changed = expand_input(step.node, activity, self._run.bus), True
        assert step.input is not None
        if step.config is None and (secrets := secrets_in(step.input, activity)):
            self._run.hide(secrets)
        step.config = step.config or parse_config(activity, step.input)
        return step.config

    def _policy(self, step: StepState) -> NodeConfig:
        """The retry and error settings, also of a step that was restored or cannot be prepared."""
        try:
            return step.config or self._prepare(step)
        except StepError:
            tolerates = to_text(step.node.config.get("onError")).lower() == "tolerate"
            return NodeConfig.model_validate({"onError": "tolerate"} if tolerates else {})

    def _can_look_up(self, step: StepState) -> bool:
        once = self._policy(step).once
        return bool(once and once.lookup)

    def _may_be_half_done(self, step: StepState, policy: NodeConfig) -> bool:
        if not (policy.once and (step.in_doubt or step.is_waiting)) or policy.once.free_on_failure:
            return False
        return activity_for(step.node, self._run.host.types).may_fail_halfway

    def _wait_for_key(self, step: StepState, busy: Busy) -> None:
        now = self._run.host.clock()
        self._end_attempt(step, cancel_children=False)
        pause = min(max((now - (step.started_at or now)) / 4, _SHORTEST_KEY_PAUSE), _LONGEST_KEY_PAUSE)
        # It is stored as a pause before a retry, which counts up again.
        step.attempt, step.wake_at, step.reason = step.attempt - 1, now + pause, busy.reason
        self._set_alarms(step)

    def _restart_clock(self, entry: Entry) -> None:
        if limit := self._policy(entry.step).time_limit:
            entry.step.deadline = self._run.host.clock() + timedelta(seconds=limit)
            self._stop_at(entry, entry.step.deadline)

    def _stop_at(self, entry: Entry, when: datetime) -> None:
        entry.alarm_at = when
        self._run.set_alarm(when, entry.step)

    def _set_alarms(self, step: StepState) -> None:
        if not step.wake_at:
            self._waiting_for_children.add(step)
        for when in filter(None, (step.wake_at, step.deadline)):
            self._run.set_alarm(when, step)

    def _stop(self, entry: Entry, cause: StopCause) -> None:
        if not entry.stop_cause:
            self._stop_at(entry, self._run.host.clock() + TIME_TO_LET_GO)
        if not entry.stop_cause or cause is StopCause.CANCEL:
            entry.stop_cause = cause
        entry.stop.request()

    def _wait(self, step: StepState, wait: Wait) -> None:
        step.is_waiting, step.in_doubt = True, False
        step.reason, step.saved, step.wake_at = wait.reason, wait.state, wait.until
        if not step.input_is_sealed:
            step.input_is_sealed = step.input_changed = True
        self._start_children(step, wait.start, detached=False)
        if wait.cancel_children:
            self._cancel_children(step)
        if step.ended_children and not (step.deadline and step.deadline <= self._run.host.clock()):
            self.enter(step)
        else:
            self._set_alarms(step)

    def _time_out(self, step: StepState, left: Done | Failed | None) -> None:
        message = f"Timed out after {seconds_text(self._policy(step).timeout_seconds)}."
        # A write that ended just too late must not be repeated.
        kind = Failure.UNKNOWN if isinstance(left, Done) and step.in_doubt else Failure.TRANSIENT
        failure = Failed(message, kind, output=left.output if left else "")
        if isinstance(left, Failed):
            kind = Failure.UNKNOWN if left.kind is Failure.UNKNOWN else Failure.TRANSIENT
            failure = replace(left, error=f"{message} {left.error}".strip(), kind=kind)
        self._conclude(step, replace(failure, in_doubt=step.in_doubt or step.is_waiting))

    def _keep_what_it_left(self, entry: Entry, left: Done | Failed | None) -> None:
        step = entry.step
        if isinstance(left, Failed):
            step.in_doubt = left.in_doubt or left.kind is Failure.UNKNOWN
        elif isinstance(left, Done) and entry.effect_began:
            step.reason += " It had already done its work."
        else:
            return
        step.keep(left)

    def _conclude(self, step: StepState, outcome: Done | Failed | Skipped, remark: str = "") -> None:
        if step.status not in UNDER_WAY:
            return
        if isinstance(outcome, Skipped):
            self._end_attempt(step, cancel_children=False)
            step.started_at, step.attempt = None, 0
            self._run.skip_step(step, outcome.reason)
            return
        policy, was_looking = self._policy(step), step.doubted is not None
        if isinstance(outcome, Failed) and self._may_be_half_done(step, policy):
            outcome = replace(outcome, in_doubt=True)
        self._run.touch(step)
        self._end_attempt(step, cancel_children=isinstance(outcome, Failed))
        if self._keys.leave(step, outcome) and isinstance(outcome, Failed):
            if self._can_look_up(step) and not was_looking:
                step.doubted = outcome
                self.enter(step)
                return
            error = f"{outcome.error.rstrip().removesuffix('.')}. {ASK_A_PERSON}"
            outcome = replace(outcome, error=error, kind=Failure.UNKNOWN)
        elif isinstance(outcome, Failed) and _may_retry(outcome, step.attempt, policy):
            self._pause_before_retry(step, outcome, policy)
            return
        step.keep(outcome)
        if isinstance(outcome, Failed):
            step.is_partial = policy.on_error == "tolerate"
            step.in_doubt = outcome.kind is Failure.UNKNOWN
        else:
            step.is_partial = outcome.partial
            self._start_children(step, outcome.detach, detached=True)
            if outcome.returns is not None:
                self._run.set_return_data(outcome.returns, outcome.reveal)
        self._run.finish_step(step, remark)

    def _pause_before_retry(self, step: StepState, failure: Failed, policy: NodeConfig) -> None:
        now = self._run.host.clock()
        error = shown(failure.error, self._run.redactor)
        step.failed_attempts.append({"number": step.attempt, "at": now.isoformat(), "error": error})
        pause = policy.retry.pause_seconds(step.attempt)
        step.wake_at = now + timedelta(seconds=pause)
        step.reason = (
            f"Attempt {step.attempt} of {policy.retry.max_attempts} failed; pausing {seconds_text(pause)}."
        )
        self._set_alarms(step)

    def _end_attempt(self, step: StepState, *, cancel_children: bool) -> None:
        if step.is_waiting and cancel_children:
            self._cancel_children(step)
        if step.input_is_sealed:
            step.input_is_sealed, step.input_changed = False, True
        self._run.changes.consumed_signals += step.ended_children
        step.ended_children = {}
        self._waiting_for_children.discard(step)
        step.end_attempt()

    def _consume_signals(self, step: StepState, entry: Entry) -> None:
        self._run.changes.consumed_signals += entry.signal_ids
        for signal_id in entry.signal_ids:
            del step.ended_children[signal_id]

    def _start_children(self, step: StepState, calls: Sequence[ChildCall], *, detached: bool) -> None:
        for call in calls:
            add_child(self._run, step, call, detached=detached)

    def _cancel_children(self, step: StepState) -> None:
        self._run.changes.cancel_children_of.append((step.node.index, step.attempt))
        self._run.is_urgent = True


def _may_retry(failure: Failed, attempt: int, policy: NodeConfig) -> bool:
    allowed = failure.kind is Failure.TRANSIENT or (
        failure.kind is Failure.UNKNOWN and policy.retry.on_unknown
    )
    return allowed and attempt < policy.retry.max_attempts
