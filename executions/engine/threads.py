"""Threads for steps: as many as are needed, and none for long after."""

import queue
import threading
from collections import Counter, deque
from collections.abc import Callable

Job = Callable[[], None]
MustWait = Callable[[str], None]
"""Told, before a job that cannot start yet does, which lane has most threads."""

_MOST_THREADS = 4096
_THREADS_FOR_ANY_LANE = 4
_IDLE_SECONDS = 5


class StepThreads:
    """Unlike ThreadPoolExecutor's, these end when idle, and one that hangs cannot block the exit.

    Past `most`, only a lane that has few gets another, and a freed one goes to the lane that has fewest.
    """

    def __init__(self, most: int = _MOST_THREADS) -> None:
        self._most = most
        self._jobs: queue.SimpleQueue[tuple[Job, str]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0
        self._unfinished = 0
        self._by_lane = Counter[str]()
        self._waiting: dict[str, deque[Job]] = {}

    def submit(self, job: Job, lane: str, must_wait: MustWait | None = None) -> None:
        with self._lock:
            if not self._may_start(lane):
                if must_wait:
                    must_wait(max(self._by_lane, key=self._by_lane.__getitem__))
                self._waiting.setdefault(lane, deque()).append(job)
                return
            self._start(job, lane)
            if self._threads >= self._unfinished:
                return
            self._threads += 1
        try:
            threading.Thread(target=self._work, name="step", daemon=True).start()
        except RuntimeError:
            # The system allows no more threads, so the job waits for one that exists.
            with self._lock:
                self._threads -= 1
                if not self._threads:
                    raise

    def _may_start(self, lane: str) -> bool:
        return self._unfinished < self._most or self._by_lane[lane] < _THREADS_FOR_ANY_LANE

    def _start(self, job: Job, lane: str) -> None:
        self._unfinished += 1
        self._by_lane[lane] += 1
        self._jobs.put((job, lane))

    def _work(self) -> None:
        while True:
            try:
                job, lane = self._jobs.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                with self._lock:
                    if self._threads > self._unfinished:
                        self._threads -= 1
                        return
            else:
                job()
                # An idle thread must not keep the step's values.
                del job
                with self._lock:
                    self._finish(lane)

    def _finish(self, lane: str) -> None:
        self._unfinished -= 1
        self._by_lane[lane] -= 1
        if not self._by_lane[lane]:
            del self._by_lane[lane]
        if self._waiting and self._may_start(lane := min(self._waiting, key=self._by_lane.__getitem__)):
            self._start(self._waiting[lane].popleft(), lane)
            if not self._waiting[lane]:
                del self._waiting[lane]
