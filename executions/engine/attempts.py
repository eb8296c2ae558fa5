"""Takes a run's steps from their start to their result: entries, waits, timeouts and retries."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from executions.activities.contract import Done, Failed, Failure, Outcome, StepError, Wait
from executions.engine import hooks, waits
from executions.engine.entry import Entry, StopCause
from executions.engine.keeping import kept_outcome, try_to_keep
from executions.engine.preparing import activity_for, expand_input, parse_config, secrets_in
from executions.engine.reading_ahead import ReadingAhead
from executions.engine.resuming import KEPT, Try
from executions.engine.run_state import RunState
from executions.engine.step_state import Busy, Phase, Skipped, StepInput, StepState, shown
from executions.masking.sealing import protect
from executions.states import UNDER_WAY, Status
from executions.wording import seconds_text
from workflows.definition.config import NodeConfig, TriggerConfig
from workflows.definition.values import to_text

TIME_TO_LET_GO = timedelta(seconds=20)
"""How long a step may take to stop before the run goes on without it."""

_TIME_FOR_A_LATE_ENTRY = timedelta(seconds=5)
_SHORTEST_KEY_PAUSE, _LONGEST_KEY_PAUSE = timedelta(seconds=0.2), timedelta(seconds=15)
_INTERRUPTED = "Interrupted, outcome unknown: its worker stopped while the step was running."
_NOT_CONFIRMED = "The step did not confirm that it stopped, so it may still be running."


class Attempts:
    def __init__(self, run: RunState, ended: Callable[[StepState, Status, str], None]) -> None:
        """`ended` is told each step's final status, with the reason to show."""
        self._run, self.ended = run, ended
        self.in_flight: dict[StepState, Entry] = {}
        self.held_back = False
        """A step is due but was left for the next driver."""
        self.may_act = True
        """If not, the run is handed over before its next effect."""
        self._is_draining = False
        self._reading = ReadingAhead(run)
        self._waiting_for_signals: set[StepState] = set()
        self._early_outcomes: deque[tuple[StepState, Done | Failed | Skipped]] = deque()

    @property
    def are_under_way(self) -> bool:
        """Some step has a thread, so the run cannot be parked."""
        return bool(self.in_flight or self._reading.steps)

    @property
    def awaits_signals(self) -> bool:
        """Some step waits without a time, so for a child run or an event."""
        return bool(self._waiting_for_signals)

    def start(self, step: StepState) -> None:
        step.begin(self._run.host.clock())
        self.enter(step)

    def resume(self, step: StepState) -> None:
        """Carry on with a step that an earlier driver left under way."""
        if step.in_doubt and self._can_look_up(step):
            hooks.leave_key(self._run, step, Failed(_INTERRUPTED, Failure.UNKNOWN))
            self._end_attempt(step, cancel_children=True)
            self.enter(step)
        elif step.in_doubt:
            self._early_outcomes.append((step, Failed(_INTERRUPTED, Failure.UNKNOWN)))
        elif step.inbox or step.phase is Phase.WORKING:
            self.enter(step)
        else:
            self._set_alarms(step)

    def enter(self, step: StepState, expanded: Future[StepInput] | None = None) -> None:
        self._run.touch(step)
        if self._is_draining:
            self.held_back = True
            return
        if self._run.has_large_results and step.phase is not Phase.WAITING and not expanded:
            self._reading.expand(step, partial(self.enter, step))
            return
        if step.node.id in self._run.past and step.phase is Phase.WORKING:
            with suppress(StepError):
                self._prepare(step, expanded)
            if kept := try_to_keep(self._run, step):
                self._keep(step, kept)
                return
        try:
            self._prepare(step, expanded)
        except StepError as error:
            self._early_outcomes.append((step, Failed(str(error), error.kind)))
            return
        activity = activity_for(step.node, self._run.host.types)
        must_fire = isinstance(step.config, TriggerConfig) and step.config.only_when_fired
        if must_fire and not self._run.was_fired(step.node):
            self._early_outcomes.append((step, Skipped("Another trigger started this run.")))
            return
        self.in_flight[step] = entry = Entry(self._run, step, activity, self, hooks.check_key)
        if step.phase is not Phase.WAITING:
            step.reason = ""
            self._restart_clock(entry)
        elif step.deadline:
            # What it waited for may have come in time while no worker was there to see it.
            self._stop_at(entry, max(step.deadline, self._run.host.clock() + _TIME_FOR_A_LATE_ENTRY))
        if entry.is_instant:
            self._run.post(entry)
        else:
            self._run.host.launch(entry, self._run.execution.lane, entry.wait_for_a_thread)

    def conclude_early_outcomes(self) -> None:
        """Steps that end without an entry are concluded here, so that a row of them does not recurse."""
        while self._early_outcomes:
            self._conclude(*self._early_outcomes.popleft())

    def announce_effect(self, entry: Entry, proceed: Callable[[], None]) -> None:
        if not self.may_act:
            self.hand_over()
        elif self._is_draining:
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
        if entry.step.phase is Phase.WAITING:
            return
        if reason:
            entry.alarm_at = None
        else:
            self._restart_clock(entry)

    def pause_clock(self, entry: Entry, reason: str) -> None:
        if not entry.stop_cause:
            entry.alarm_at, entry.step.reason = None, reason
            self._run.touch(entry.step)

    def resume_clock(self, entry: Entry, pause: timedelta) -> None:
        if entry.stop_cause:
            return
        step = entry.step
        step.reason = ""
        if step.deadline:
            step.deadline += pause
            self._stop_at(entry, max(step.deadline, self._run.host.clock() + _TIME_FOR_A_LATE_ENTRY))

    def returned(self, entry: Entry, outcome: Outcome | Skipped | Busy | None) -> None:
        step = entry.step
        if self.in_flight.get(step) is not entry:
            return
        del self.in_flight[step]
        self._run.touch(step)
        self._run.has_acted |= step.in_doubt
        step.in_doubt &= entry.effect_began
        left = outcome if isinstance(outcome, Done | Failed) else None
        if entry.stop_cause is StopCause.CANCEL:
            self._leave_key_cancelled(step, left, may_have_acted=entry.effect_began)
            self._keep_what_it_left(entry, left)
        elif entry.stop_cause is StopCause.TIMEOUT:
            self._time_out(step, left)
        elif entry.stop_cause is StopCause.HANDOVER and not isinstance(outcome, Done):
            self.held_back = True
        elif isinstance(outcome, Wait):
            self._wait(entry, outcome)
        elif isinstance(outcome, Busy):
            self._wait_for_key(step, outcome)
        else:
            self._conclude(step, outcome or Failed(_INTERRUPTED, Failure.UNKNOWN), entry.remark)

    def cancel(self, step: StepState) -> None:
        self._reading.steps.discard(step)
        if entry := self.in_flight.get(step):
            self._stop(entry, StopCause.CANCEL)
        if step.phase is Phase.WAITING or not entry:
            self._leave_key_cancelled(step, None, may_have_acted=step.in_doubt or step.phase is Phase.WAITING)
        self._end_attempt(step, cancel_children=True)

    def drain(self) -> None:
        """Start nothing new, and let what is running finish."""
        self._is_draining = True
        self.held_back |= bool(self._reading.steps)
        self._reading.steps.clear()
        for entry in self.in_flight.values():
            if entry.is_queued and not entry.effect_began:
                self._stop(entry, StopCause.HANDOVER)

    def hand_over(self) -> None:
        """Leave all steps to the next driver, now."""
        self.drain()
        self.stop_all(StopCause.HANDOVER)

    def stop_all(self, cause: StopCause) -> None:
        for entry in self.in_flight.values():
            self._stop(entry, cause)

    def times_of(self, step: StepState) -> tuple[datetime | None, ...]:
        """The alarms that still matter."""
        entry = self.in_flight.get(step)
        return (entry.alarm_at,) if entry else (step.deadline, step.wake_at)

    def alarm(self, step: StepState, when: datetime) -> None:
        entry = self.in_flight.get(step)
        if entry and entry.stop_cause:
            self.returned(entry, Failed(_NOT_CONFIRMED, Failure.UNKNOWN))
        elif entry:
            self._stop(entry, StopCause.TIMEOUT)
        elif when == step.wake_at:
            if step.phase is Phase.BACKING_OFF:
                step.phase, step.attempt, step.wake_at = Phase.WORKING, step.attempt + 1, None
            self.enter(step)
        else:
            self._time_out(step, None)

    def _keep(self, step: StepState, kept: Try | Failed) -> None:
        def conclude(outcome: Done) -> None:
            step.attempt = 0
            self._conclude(step, outcome)

        if isinstance(kept, Failed):
            self._early_outcomes.append((step, kept))
        elif kept.place:
            self._reading.keep(step, kept, conclude)
        else:
            step.attempt = 0
            self._early_outcomes.append((step, kept_outcome(self._run, step.node, kept)))

    def _prepare(self, step: StepState, expanded: Future[StepInput] | None = None) -> NodeConfig:
        activity = activity_for(step.node, self._run.host.types)
        if step.phase is not Phase.WAITING:
            step.config = None
            step.input = expanded.result() if expanded else expand_input(step.node, activity, self._run)
            step.input_changed = True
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
        if (
            not (policy.once and (step.in_doubt or step.phase is Phase.WAITING))
            or policy.once.free_on_failure
        ):
            return False
        return activity_for(step.node, self._run.host.types).may_fail_halfway

    def _leave_key_cancelled(
        self, step: StepState, left: Done | Failed | None, *, may_have_acted: bool
    ) -> None:
        cut_short = Failed("It was cancelled while it ran.", in_doubt=may_have_acted)
        hooks.leave_key(self._run, step, left if isinstance(left, Done) else cut_short)

    def _wait_for_key(self, step: StepState, busy: Busy) -> None:
        now = self._run.host.clock()
        self._end_attempt(step, cancel_children=False)
        pause = min(max((now - (step.started_at or now)) / 4, _SHORTEST_KEY_PAUSE), _LONGEST_KEY_PAUSE)
        # It is stored as a pause before a retry, which counts up again.
        step.attempt -= 1
        self._back_off(step, now + pause, busy.reason)

    def _back_off(self, step: StepState, until: datetime, reason: str) -> None:
        step.phase, step.wake_at, step.reason = Phase.BACKING_OFF, until, reason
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
            self._waiting_for_signals.add(step)
        for when in filter(None, (step.wake_at, step.deadline)):
            self._run.set_alarm(when, step)

    def _stop(self, entry: Entry, cause: StopCause) -> None:
        if not entry.stop_cause:
            self._stop_at(entry, self._run.host.clock() + TIME_TO_LET_GO)
        if not entry.stop_cause or cause is StopCause.CANCEL:
            entry.stop_cause = cause
        entry.stop.request()

    def _wait(self, entry: Entry, wait: Wait) -> None:
        step = entry.step
        if why := waits.why_impossible(self._run, step, wait):
            self._conclude(step, Failed(why, Failure.PERMANENT))
            return
        waits.begin(entry, wait)
        if step.inbox and not (step.deadline and step.deadline <= self._run.host.clock()):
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
        self._conclude(step, replace(failure, in_doubt=step.in_doubt or step.phase is Phase.WAITING))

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
            self.ended(step, Status.SKIPPED, outcome.reason)
            return
        policy, was_looking = self._policy(step), step.phase is Phase.LOOKING_UP
        if isinstance(outcome, Failed) and self._may_be_half_done(step, policy):
            outcome = replace(outcome, in_doubt=True)
        self._run.touch(step)
        self._end_attempt(step, cancel_children=isinstance(outcome, Failed))
        if (unknown := hooks.leave_key(self._run, step, outcome)) and isinstance(outcome, Failed):
            if self._can_look_up(step) and not was_looking:
                step.phase, step.doubted = Phase.LOOKING_UP, outcome
                self.enter(step)
                return
            outcome = unknown
        elif isinstance(outcome, Failed) and _may_retry(outcome, step.attempt, policy):
            self._pause_before_retry(step, outcome, policy)
            return
        step.keep(outcome)
        if isinstance(outcome, Failed):
            step.is_partial = policy.on_error == "tolerate"
            step.in_doubt = outcome.kind is Failure.UNKNOWN
        else:
            step.is_partial = outcome.partial
            waits.start_children(self._run, step, outcome.detach, detached=True)
            if outcome.returns is not None:
                masked, sealed = protect(outcome.returns, self._run.redactor, outcome.reveal)
                self._run.changes.fields |= {"return_json": masked, "sealed_return": sealed}
        status = Status.FAILED if isinstance(outcome, Failed) else Status.SUCCEEDED
        self.ended(step, status, remark if step.attempt else KEPT)

    def _pause_before_retry(self, step: StepState, failure: Failed, policy: NodeConfig) -> None:
        now = self._run.host.clock()
        error = shown(failure.error, self._run.redactor)
        step.failed_attempts.append({"number": step.attempt, "at": now.isoformat(), "error": error})
        pause = policy.retry.pause_seconds(step.attempt)
        reason = (
            f"Attempt {step.attempt} of {policy.retry.max_attempts} failed; pausing {seconds_text(pause)}."
        )
        self._back_off(step, now + timedelta(seconds=pause), reason)

    def _end_attempt(self, step: StepState, *, cancel_children: bool) -> None:
        if step.phase is Phase.WAITING:
            waits.end(self._run, step, cancel_children=cancel_children)
        self._waiting_for_signals.discard(step)
        step.end_attempt()


def _may_retry(failure: Failed, attempt: int, policy: NodeConfig) -> bool:
    allowed = failure.kind is Failure.TRANSIENT or (
        failure.kind is Failure.UNKNOWN and policy.retry.on_unknown
    )
    return allowed and attempt < policy.retry.max_attempts
