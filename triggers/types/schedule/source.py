"""Fires schedules. All of a process's schedules share one thread."""

import heapq
import itertools
import logging
import threading
from datetime import UTC, datetime, timedelta

from django.conf import settings
from django.utils import timezone

from triggers.types.schedule.cron import InvalidCron
from triggers.types.schedule.times import Schedule, schedule_of
from triggers.watching.source import Event, Published, Source, SourceError

logger = logging.getLogger(__name__)

LATEST = timedelta(seconds=60)
"""A time that is noticed later, say after the host slept, is downtime. So is a longer database outage."""


class ScheduleSource(Source):
    _schedule: Schedule
    _handled: datetime | None = None
    """Every time up to this one has fired or was skipped."""
    _waiting_since: datetime | None = None
    _gap_start: datetime | None = None
    due: datetime | None = None

    def configure(self, published: Published) -> None:
        config = published.config
        try:
            schedule = schedule_of(config.cron_expression, config.time_zone, config.calendar)
        except InvalidCron as error:
            raise SourceError(f"This is not a cron expression: {error}.") from None
        except LookupError as error:
            raise SourceError(str(error)) from None
        with _timer.lock:
            self._overlap = config.overlap
            if self._handled is None:
                self._schedule = schedule
                return
            # A holiday that is taken back must not bring back its times.
            now = timezone.now()
            self.fire_due(now)
            self._schedule = schedule
            self._plan(now)
            self.report.advance(self._cursor, next_fire_at=self.due)

    def start(self) -> None:
        cursor, now = self.checkpoint.cursor, timezone.now()
        handled = datetime.fromisoformat(cursor) if cursor else self.checkpoint.since
        with _timer.lock:
            if self.checkpoint.is_seamless:
                self._plan(handled)
            else:
                self._skip(handled, now)
            self.report.advance(self._cursor, next_fire_at=self.due)
        self.report.works()

    def stop(self) -> None:
        with _timer.lock:
            self._close_gap()
            self.due = None

    def fire_due(self, now: datetime) -> None:
        """The caller holds the lock."""
        if self.due is None or self.due > now:
            return
        lateness = now - self.due
        if lateness > LATEST:
            self._close_gap()
            self._skip(self.due - timedelta(seconds=1), now)
            self.report.advance(self._cursor, next_fire_at=self.due)
            return
        while (due := self.due) and due <= now:
            if self._is_piling_up(now):
                self._gap_start = self._gap_start or due - timedelta(seconds=1)
                self._plan(due)
                continue
            self._close_gap()
            self._plan(due)
            inputs = {"firedAt": _as_dotnet(due), "nextFireAt": _as_dotnet(self.due) if self.due else ""}
            is_overdue = lateness.total_seconds() > settings.NODEPILOT_LEASE_SECONDS
            event = Event(inputs["firedAt"], inputs, is_overdue=is_overdue, overlap=self._overlap)
            self.report.fire(event, self._cursor, next_fire_at=self.due)

    def _is_piling_up(self, now: datetime) -> bool:
        if not self.report.backlog or self._waiting_since is None:
            self._waiting_since = now
        return now - self._waiting_since > LATEST

    def _close_gap(self) -> None:
        if self._gap_start and self._handled:
            count = self._schedule.count(self._gap_start, self._handled)
            self.report.skip(self._gap_start, self._handled, count, self._cursor)
        self._gap_start = None

    def _skip(self, start: datetime, end: datetime) -> None:
        # The cursor never goes back, even if this host's clock is behind the last leader's.
        self._plan(max(start, end))
        self.report.skip(start, end, self._schedule.count(start, end), self._cursor)

    def _plan(self, handled: datetime) -> None:
        was_due = self.due
        self._handled, self.due = handled, self._schedule.next_after(handled)
        if self.due and self.due != was_due:
            _timer.set(self.due, self)

    @property
    def _cursor(self) -> str:
        assert self._handled
        return self._handled.isoformat()


def _as_dotnet(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}.0000000Z"


class _Timer:
    """The one thread that sleeps until the next schedule is due."""

    def __init__(self) -> None:
        self.lock = threading.Condition()
        self._heap: list[tuple[datetime, int, ScheduleSource]] = []
        self._order = itertools.count()
        self._is_running = False

    def set(self, when: datetime, source: ScheduleSource) -> None:
        """The caller holds the lock."""
        heapq.heappush(self._heap, (when, next(self._order), source))
        if not self._is_running:
            self._is_running = True
            threading.Thread(target=self._run, name="schedules", daemon=True).start()
        elif self._heap[0][2] is source:
            self.lock.notify()

    def _run(self) -> None:
        with self.lock:
            while self._heap:
                (when, _, source), now = self._heap[0], timezone.now()
                if when == source.due and when > now:
                    # Never long, since the wall clock may jump.
                    self.lock.wait(min((when - now).total_seconds(), 1))
                    continue
                heapq.heappop(self._heap)
                try:
                    source.fire_due(now)
                except Exception:
                    logger.exception("A schedule failed unexpectedly.")
                    source.report.fails("It failed unexpectedly. The worker's log has the details.")
            self._is_running = False


_timer = _Timer()
