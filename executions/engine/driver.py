"""Drives many runs at once.

One thread owns every run in memory and handles events in order. Steps run on threads of their own, and
the store's thread commits whatever has changed in the meantime as one group.
"""

import logging
import math
import queue
import threading
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.utils import timezone

from executions.activities.contract import ChildResult
from executions.engine.children import children_of, read_results
from executions.engine.entry import StopCause
from executions.engine.large.memory import Memory
from executions.engine.large.results import ResultCache
from executions.engine.large.turns import Turns
from executions.engine.run import Run
from executions.engine.slots import Slots
from executions.engine.storage import doorbell
from executions.engine.storage.changes import Changes
from executions.engine.storage.claiming import Claimed, Message
from executions.engine.storage.lease import Identity, LeaseLost
from executions.engine.storage.store import Committed, Polled, Store
from executions.engine.storage.waking import wake_driver
from executions.engine.surroundings import forget_layers
from executions.engine.threads import MustWait, StepThreads
from executions.states import Status
from nodepilot.core.crypto import Undecryptable
from workflows.definition.catalog import NodeType, catalog
from workflows.definition.problems import shorten

T = TypeVar("T")
logger = logging.getLogger(__name__)
_runs_logger = logging.getLogger("executions.runs")

_TICK_SECONDS = 0.2
_IDLE_TICK_SECONDS = 0.5
_POLL_SECONDS = 1.0
_MOST_ROWS_PER_COMMIT = 2000
_MOST_BYTES_PER_COMMIT = 2 * 1024 * 1024
_FEW_BYTES = 16 * 1024
"""A run that has changed no more than this goes past those that wait for the next commit."""
_LINGER = timedelta(seconds=1)
"""A run that will probably go on within this time is not worth parking."""
_EXIT_SECONDS_AFTER_GRACE = 10


class Driver:
    is_rehearsal = False

    def __init__(
        self,
        identity: Identity,
        *,
        capacity: int,
        should_stop: Callable[[], bool],
        types: Mapping[str, NodeType] = catalog,
        clock: Callable[[], datetime] = timezone.now,
    ) -> None:
        """A resident driver stays until told to stop, any other while there is work.

        With a capacity of 1, a driver that is not resident takes a single run.
        """
        self.types = types
        self.clock = clock
        self.lease_id = identity.lease_id
        self.turns, self.result_cache = Turns(), ResultCache(self.query)
        self.runs_taken = 0
        self._identity = identity
        self._capacity = capacity
        self._should_stop = should_stop
        self._events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._threads = StepThreads()
        self._runs: dict[UUID, Run] = {}
        self._held = Counter[str]()
        """The runs by their lane."""
        self._changed: dict[Run, float] = {}
        """When each one's commit is due."""
        self._idle_since: dict[Run, datetime] = {}
        self._next_alarm: datetime | None = None
        self._next_tick = self._next_poll = 0.0
        self._is_polling = self._is_committing = self._is_done = False
        self._next_commit = math.inf
        self._grace_ends: float | None = None

    def drive(self) -> None:
        """The identity must have taken its lease."""
        self._store = Store(self._identity, lambda: self._events.put(self._lose_lease))
        self._memory = Memory(self._drop_caches)
        self.result_cache.first_in_line = threading.current_thread()
        with doorbell.listening(self._ring):
            try:
                while not self._is_done:
                    self._handle_events(self._do_what_is_due())
            finally:
                for run in self._runs.values():
                    run.drop()
                self._store.close()

    def check_for_stop(self) -> None:
        """Ask `should_stop` now, not at the next tick. Safe to call from any thread."""
        self._events.put(lambda: self._tick(time.monotonic()))

    # What runs ask of their host.

    def launch(self, entry: Callable[[], None], lane: str, must_wait: MustWait | None = None) -> None:
        self._threads.submit(entry, lane, must_wait)

    def post(self, run: Run, action: Callable[[], None]) -> None:
        self._events.put(partial(self._apply, run, action))

    def query(self, function: Callable[[], T]) -> T:
        return self._store.call(function)

    def confirm_lease(self) -> None:
        self._store.confirm_lease()

    def child_results(
        self, run_id: UUID, position: int, attempt: int, secrets: set[str]
    ) -> list[ChildResult]:
        return self.query(lambda: read_results(children_of(run_id, position, attempt), secrets))

    # The loop.

    def _handle_events(self, timeout: float) -> None:
        lease = self._store.lease
        lease.loop_moved_at = time.monotonic()
        try:
            self._events.get(timeout=max(timeout, 0))()
            for _ in range(self._events.qsize()):
                lease.loop_moved_at = time.monotonic()
                self._events.get_nowait()()
        except queue.Empty:
            pass

    def _do_what_is_due(self) -> float:
        """Returns the seconds until something else is."""
        now = time.monotonic()
        if now >= self._next_tick:
            self._next_tick = now + (_TICK_SECONDS if self._runs else _IDLE_TICK_SECONDS)
            self._tick(now)
        if self._next_alarm and self._next_alarm <= self.clock():
            self._ring_alarms()
        deadlines = [self._next_tick]
        # A commit can bring new runs, which a poll must count.
        if not self._is_committing:
            if not self._is_polling and now >= self._next_poll:
                self._poll(now)
            if now >= self._next_commit:
                self._commit()
            else:
                deadlines += [self._next_commit, math.inf if self._is_polling else self._next_poll]
        if self._next_alarm:
            deadlines.append(now + (self._next_alarm - self.clock()).total_seconds())
        return min(deadlines) - now

    def _tick(self, now: float) -> None:
        self._memory.look(now, is_idle=not self._runs)
        if self._grace_ends is None and self._should_stop():
            self._grace_ends, self._next_poll = now + settings.NODEPILOT_STOP_GRACE_SECONDS, now
            for run in list(self._runs.values()):
                self._apply(run, run.attempts.drain)
        if self._grace_ends is not None and now >= self._grace_ends:
            for run in list(self._runs.values()):
                self._apply(run, partial(run.attempts.stop_all, StopCause.HANDOVER))
            self._is_done = now >= self._grace_ends + _EXIT_SECONDS_AFTER_GRACE
        for run in list(self._idle_since):
            self._apply(run, lambda: None)

    def _drop_caches(self) -> None:
        self.result_cache.clear()
        forget_layers()
        # Both ends of a connection keep buffers as large as its largest statement.
        self._store.submit(lambda: connection.close())

    def _ring_alarms(self) -> None:
        now, self._next_alarm = self.clock(), None
        for run in list(self._runs.values()):
            if run.is_leaving or not (when := run.next_alarm):
                continue
            if when <= now:
                self._apply(run, run.ring_alarms)
            else:
                self._next_alarm = min(when, self._next_alarm or when)

    def _apply(self, run: Run, action: Callable[[], None]) -> None:
        """Every change to a run goes through here."""
        if run.is_leaving:
            return
        try:
            action()
            run.advance()
            if run.is_leaving or run.attempts.are_under_way:
                self._idle_since.pop(run, None)
            elif self._should_park(run):
                self._idle_since.pop(run, None)
                run.park()
        except Exception as error:
            self._give_up(run, error)
            return
        if not run.is_leaving and (when := run.next_alarm):
            self._next_alarm = min(when, self._next_alarm or when)
        if run.state.has_changes:
            due = min(time.monotonic() + run.commit_delay, self._changed.get(run, math.inf))
            self._changed[run] = due
            self._next_commit = min(self._next_commit, due)

    def _should_park(self, run: Run) -> bool:
        if self._grace_ends is not None or len(self._runs) >= self._capacity:
            return True
        now = self.clock()
        if now - self._idle_since.setdefault(run, now) >= _LINGER:
            return True
        alarm = run.next_alarm
        return not (run.attempts.awaits_signals or (alarm and alarm - now <= _LINGER))

    def _give_up(self, run: Run, error: Exception) -> None:
        """A fault of ours in one run must neither stall it nor harm the others."""
        logger.error(
            "run %s: %s",
            run.id,
            run.state.redactor.mask("".join(traceback.format_exception(error))),
            extra={"run_id": run.id},
        )
        self._forget(run)
        self._poll_soon()
        message = f"The engine failed while driving this run ({type(error).__name__}); see the worker's log."
        if isinstance(error, Undecryptable):
            message = f"The run's stored data cannot be read. {error}"
        self._store.submit(partial(self._store.fail, run.execution, message))

    def _forget(self, run: Run) -> None:
        run.drop()
        if self._runs.pop(run.id, None):
            self._held[run.execution.lane] -= 1
        self._changed.pop(run, None)
        self._idle_since.pop(run, None)

    def _lose_lease(self) -> None:
        if not self._is_done:
            logger.warning("This driver has lost its lease; other drivers carry on with its runs.")
        self._is_done = True

    def _ask_store(self, job: Callable[[], T], then: Callable[[T], None]) -> None:
        def deliver(future: Future[T]) -> None:
            if not isinstance(future.exception(), LeaseLost):
                then(future.result())

        self._store.submit(job).add_done_callback(lambda future: self._events.put(partial(deliver, future)))

    # Committing.

    def _commit(self) -> None:
        group: dict[Changes, Run] = {}
        rows, size, now = 0, 0, time.monotonic()
        # Taking the others along would write their steps twice.
        for run in [run for run, due in self._changed.items() if due <= now]:
            if rows >= _MOST_ROWS_PER_COMMIT:
                break
            if size >= _MOST_BYTES_PER_COMMIT and run.state.bytes_changed > _FEW_BYTES:
                continue
            size += run.state.bytes_changed
            del self._changed[run]
            try:
                changes = run.state.take_changes()
            except Exception as error:
                self._give_up(run, error)
                continue
            group[changes] = run
            rows += len(changes.steps) + len(changes.steps_with_input)
        self._next_commit = min(self._changed.values(), default=math.inf)
        if group:
            self._is_committing = True
            job = partial(self._store.commit, list(group), self._open_capacity, self.clock())
            self._ask_store(job, partial(self._committed, group))

    def _committed(self, group: dict[Changes, Run], committed: Committed) -> None:
        self._is_committing, refused = False, committed.refused
        clusters = set()
        for changes, run in group.items():
            if changes.releases or changes in refused:
                self._forget(run)
            if changes not in refused:
                if changes.fields.get("status") == Status.FAILED:
                    _log_failure(run, changes)
                for proceed in changes.after_commit:
                    proceed()
                if changes.ends:
                    self.result_cache.forget(run.id)
                clusters |= {child.cluster for child in changes.new_children}
        self._take_in(committed.claimed, committed.messages)
        if committed.calls_for_a_poll or not (self._runs or self._identity.is_resident):
            self._poll_soon()
        if self._room and not self._identity.work.isolated:
            clusters.discard(self._identity.work.cluster)
        for cluster in clusters:
            self._store.submit(partial(wake_driver, cluster))

    # Claiming.

    @property
    def _open_capacity(self) -> int:
        takes_only_one = self._capacity == 1 and not self._identity.is_resident
        return 0 if self._grace_ends is not None or (takes_only_one and self.runs_taken) else self._capacity

    @property
    def _room(self) -> int:
        return max(0, self._open_capacity - len(self._runs))

    def _ring(self) -> None:
        """Called on the listener's thread."""
        self._events.put(self._poll_soon)

    def _poll_soon(self) -> None:
        self._next_poll = 0

    def _poll(self, now: float) -> None:
        self._is_polling, self._next_poll = True, now + _POLL_SECONDS
        self._held = +self._held
        slots = partial(Slots, self._open_capacity, dict(self._held))
        self._ask_store(lambda: self._store.poll(slots(), self.clock()), partial(self._polled, self._room))

    def _polled(self, room: int, polled: Polled) -> None:
        self._is_polling = False
        if polled.look_again_at:
            # A run that is due but locked by someone else must not make this loop spin.
            pause = max((polled.look_again_at - self.clock()).total_seconds(), 0 if polled.claimed else 0.02)
            self._next_poll = min(self._next_poll, time.monotonic() + pause)
        for cleared in list(self._runs.values()) if polled.are_cleared else ():
            self._apply(cleared, cleared.attempts.hand_over)
        self._take_in(polled.claimed, polled.messages)
        if polled.claimed and not self._room and self._grace_ends is None:
            self._store.submit(partial(self._identity.work.wake_driver_if_any, self.clock()))
        more_is_due = not room or (polled.look_again_at is not None and polled.look_again_at <= self.clock())
        if not self._runs and not (self._room and (self._identity.is_resident or more_is_due)):
            self._is_done = True

    def _take_in(self, runs: list[Claimed], messages: list[Message]) -> None:
        mail: dict[UUID, list[Message]] = defaultdict(list)
        for message in messages:
            mail[message.run_id].append(message)
        for claimed in runs:
            self._adopt(claimed, mail.pop(claimed.execution.pk, []))
        for run_id, own in mail.items():
            if run := self._runs.get(run_id):
                self._apply(run, partial(run.receive, *own))

    def _adopt(self, claimed: Claimed, messages: list[Message]) -> None:
        self.runs_taken += 1
        try:
            run = Run(claimed, self, self.post)
        except Exception as error:
            cause = str(error) if isinstance(error, Undecryptable) else f"({type(error).__name__})"
            message = f"The run's stored data cannot be read. {cause}"
            self._store.submit(partial(self._store.fail, claimed.execution, message))
            self._next_poll = 0
            return
        self._runs[run.id] = run
        self._held[run.execution.lane] += 1
        # Another suspect could kill this driver in the middle of the effect.
        run.attempts.may_act = not self._identity.work.isolated
        if self._grace_ends is not None:
            run.attempts.drain()
        self._apply(run, partial(run.begin, messages))


def _log_failure(run: Run, changes: Changes) -> None:
    ids = {"run_id": run.id, "workflow_id": run.execution.workflow_id}
    message = shorten(run.state.redactor.mask(str(changes.fields["error_message"])), 500)
    # `repr` keeps it on one line.
    _runs_logger.warning("run %s failed: %r", run.id, message, extra=ids)
