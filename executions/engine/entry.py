"""One call of an activity's `run`, on a thread of its own unless it is instant."""

import logging
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from datetime import datetime, timedelta
from enum import Enum, auto
from functools import partial
from typing import Protocol
from uuid import UUID

from django.conf import settings

from executions.activities.contract import (
    Activity,
    Done,
    Failed,
    Failure,
    Outcome,
    Scarce,
    StepContext,
    StepError,
    Wait,
)
from executions.connectors.stopping import Stopped, StopToken
from executions.engine import descendants, handing_over
from executions.engine.context import Context
from executions.engine.large.turns import LARGE_BYTES, Turn
from executions.engine.preparing import within_limit
from executions.engine.returning import for_the_caller
from executions.engine.run_state import RunState
from executions.engine.scarcity import recording
from executions.engine.slots import origin_of
from executions.engine.step_state import Busy, Phase, Skipped, StepState, result_of
from executions.engine.storage import events
from executions.masking.results import secrets_of
from executions.masking.sealing import unseal_with
from nodepilot.core.crypto import Undecryptable
from workflows.definition import conditions
from workflows.definition.config import Once
from workflows.definition.templates import TemplateError
from workflows.definition.values import MISSING, Json

Check = Callable[["Entry", StepContext, Once], Done | Failed | Skipped | Busy | None]


class StopCause(Enum):
    TIMEOUT = auto()
    CANCEL = auto()
    HANDOVER = auto()


class Supervisor(Protocol):
    """Whom an entry reports to. Each call is posted to the driver's thread."""

    def announce_effect(self, entry: "Entry", proceed: Callable[[], None]) -> None: ...

    def queue_changed(self, entry: "Entry", reason: str) -> None: ...

    def pause_clock(self, entry: "Entry", reason: str) -> None: ...

    def resume_clock(self, entry: "Entry", pause: timedelta) -> None: ...

    def returned(self, entry: "Entry", outcome: Outcome | Skipped | Busy | None) -> None: ...


class Entry:
    def __init__(
        self, run: RunState, step: StepState, activity: Activity, supervisor: Supervisor, check_key: Check
    ) -> None:
        """Takes what it needs of the step now, on the driver's thread, which goes on changing the step."""
        assert step.input is not None
        assert step.config is not None
        self.run, self.step = run, step
        self.signal_ids = list(step.inbox)
        self.stop = StopToken()
        self.stop_cause: StopCause | None = None
        self.alarm_at: datetime | None = None
        """When it times out or, once it was told to stop, when the run goes on without it."""
        self.is_queued = False
        self.effect_began = False
        self.event_is_settled = False
        """The awaited event has come or timed out, and the activity was told."""
        self.doubted = step.doubted
        self.remark = ""
        """Shown as the finished step's reason."""
        self._activity, self._config, self._supervisor = activity, step.config, supervisor
        once, is_real = step.config.once, not run.host.is_rehearsal
        self._check_key = check_key
        self._once = once if once and once.key and is_real and step.phase is not Phase.WAITING else None
        self._event, self._wake_at = step.awaited_event, step.wake_at
        self._unstored_input = None if step.phase is Phase.WAITING else step.input
        self._size = 0
        self._turn: Turn | None = None
        self._thread_wait: ExitStack | None = None
        self._context = Context(
            run_id=run.id,
            workflow_id=run.execution.workflow_id,
            node=step.node,
            target=step.input.target,
            credential_id=step.input.credential_id,
            state=step.saved,
            ended_children=[child for child in step.inbox.values() if child],
            event=MISSING,
            memo=step.memo,
            stop=self.stop,
            lease_id=run.host.lease_id,
            once_key=once.key if once else "",
            was_fired=run.was_fired(step.node),
            predates_types=run.execution.predates_types,
            result_limit=settings.NODEPILOT_RESULT_LIMIT_BYTES,
            graph=run.bus.graph,
            inputs=run.bus.inputs,
            globals=run.bus.globals,
            mask=run.redactor.mask,
            show_target=self._show_target,
            queued=self._queued,
            before_effect=self._before_effect,
            _run=run,
            _attempt=step.attempt,
            _effect_began=lambda: self.effect_began,
        )
        self.is_instant = is_real and not self._once and activity.is_instant(step.config, self._context)
        self._context.make_room = self._make_room

    def wait_for_a_thread(self, fullest_lane: str) -> None:
        holder = UUID(origin) if (origin := origin_of(fullest_lane)) else None
        self._thread_wait = ExitStack()
        self._thread_wait.enter_context(self._queued("Waiting for a thread.", Scarce("threads", holder)))

    def __call__(self) -> None:
        try:
            outcome = self._outcome(self._context)
            # It points back here, so both would else stay until the garbage collector's next round.
            del self._context
            # A step that is told to stop must still hand over what it has.
            with suppress(Stopped):
                self._make_room(self._size)
            if isinstance(outcome, Done | Failed):
                secrets = secrets_of(result_of(outcome), self.step.sensitive, self._activity.output_types)
                self.run.hide(secrets)
            deliver = partial(self._hand_over, outcome)
            if self._turn and self._size >= LARGE_BYTES:
                handing_over.hand_over(self.run, self.step, outcome, deliver)
            else:
                self.run.post(deliver)
        finally:
            if self._turn:
                self._turn.end()
                self._turn = None

    def _hand_over(self, outcome: Outcome | Skipped | Busy | None) -> None:
        self.run.bytes_changed += self._size
        self._supervisor.returned(self, outcome)

    def _make_room(self, size: int) -> None:
        run = self.run
        if not self._turn and size >= LARGE_BYTES and not (self.is_instant or run.host.is_rehearsal):
            self._turn = Turn(run.host.turns, run.execution.workflow_id, self.stop, self._waiting_for_a_turn)
        if self._turn:
            # The answer to a write says how that went, so it is read even without a turn.
            with suppress(Stopped) if self.effect_began else nullcontext():
                self._turn.take(size)

    @contextmanager
    def _waiting_for_a_turn(self, holder: UUID | None) -> Iterator[None]:
        run, began = self.run, self.run.host.clock()
        run.post(partial(self._supervisor.pause_clock, self, "Its result is large, and waits to be stored."))
        try:
            with recording(run, self.step, Scarce("turns to store a large result", holder)):
                yield
        finally:
            run.post(lambda: self._supervisor.resume_clock(self, run.host.clock() - began))

    def _outcome(self, context: Context) -> Outcome | Skipped | Busy | None:
        """None if the activity gave up because it was told to."""
        try:
            if self._thread_wait:
                self._thread_wait.close()
                self.stop.check()
            if self._once and (instead := self._check_key(self, context, self._once)):
                return instead
            if self._event:
                context.event = self._take_event()
            if not (self._activity.announces_effect or self._activity.reads_only(self._config)):
                self._before_effect()
            outcome = self._activity.run(self._config, context)
            if not isinstance(outcome, Done | Failed | Wait):
                raise TypeError(f"run returned {type(outcome).__name__}, not Done, Failed or Wait")
            if not isinstance(outcome, Failed):
                self._reserve_runs(outcome, context)
            if isinstance(outcome, Done):
                outcome = for_the_caller(outcome, self.step.node, self.run)
            if isinstance(outcome, Wait):
                self._size = handing_over.size_of_wait(outcome, self._unstored_input)
            elif self._activity.republishes:
                self._size = len(outcome.output)
            else:
                outcome, self._size = within_limit(outcome, context.result_limit)
            return outcome
        except Stopped:
            return None
        except StepError as error:
            return Failed(str(error), error.kind)
        except (TemplateError, conditions.InvalidCondition) as error:
            return Failed(str(error), Failure.PERMANENT)
        except BaseException as error:
            context.log(logging.ERROR, traceback.format_exc())
            kind = Failure.UNKNOWN if self.effect_began else Failure.TRANSIENT
            return Failed(f"Unexpected {type(error).__name__}: {error}", kind)

    def _reserve_runs(self, outcome: Done | Wait, context: Context) -> None:
        if not (calls := outcome.start if isinstance(outcome, Wait) else outcome.detach):
            return
        for call in calls if isinstance(outcome, Done) and not self.run.host.is_rehearsal else ():
            descendants.check_for_a_circle(self.run.execution, call.callee, context.query)
        for callee, count in Counter(call.callee for call in calls if not call.is_reserved).items():
            context.reserve_runs(callee, count)

    def _take_event(self) -> Json:
        run = self.run
        is_due = self._wake_at is not None and self._wake_at <= run.host.clock()
        # The event's row is stored with the Wait.
        self.await_commit()
        event = run.host.query(partial(events.take, run.id, self._event, is_due=is_due))
        if event.state == events.State.CLOSED:
            raise StepError(events.USED.format(event), Failure.PERMANENT)
        self.event_is_settled = event.state != events.State.OPEN
        secrets: set[str] = set()
        try:
            payload = unseal_with(event.sealed_payload, secrets) if event.sealed_payload else MISSING
        except Undecryptable as error:
            raise StepError(f"The event '{event}' cannot be read. {error}", Failure.PERMANENT) from None
        run.hide(secrets)
        return payload

    def _show_target(self, name: str, machine_id: UUID) -> None:
        def note() -> None:
            self.step.machine, self.step.input_changed = (name, machine_id), True
            self.run.touch(self.step)

        self.run.post(note)

    @contextmanager
    def _queued(self, reason: str, scarce: Scarce | None = None) -> Iterator[None]:
        self.run.post(lambda: self._supervisor.queue_changed(self, reason))
        try:
            with recording(self.run, self.step, scarce) if scarce else nullcontext():
                yield
        finally:
            self.run.post(lambda: self._supervisor.queue_changed(self, ""))

    def _before_effect(self) -> None:
        if not self.effect_began:
            self._wait_for(partial(self._supervisor.announce_effect, self))
        self.stop.check()
        self.run.host.confirm_lease()
        self.stop.check()
        self.effect_began = True

    def await_commit(self) -> None:
        """Returns when all that the run has changed so far is stored."""
        self._wait_for(self.run.commit_then)
        self.stop.check()

    def _wait_for(self, ask: Callable[[Callable[[], None]], None]) -> None:
        answered = threading.Event()
        self.run.post(partial(ask, answered.set))
        with self.stop.calling(answered.set):
            answered.wait()
