"""Threads for steps: as many as are needed, and none for long after."""

import queue
import threading
from collections.abc import Callable

_MOST_THREADS = 4096
_IDLE_SECONDS = 5


class StepThreads:
    """Unlike ThreadPoolExecutor's, these end when idle, and one that hangs cannot block the exit."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0
        self._unfinished = 0

    def submit(self, job: Callable[[], None]) -> None:
        with self._lock:
            self._unfinished += 1
            self._jobs.put(job)
            if self._threads >= min(self._unfinished, _MOST_THREADS):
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

    def _work(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
            except queue.Empty:
                with self._lock:
                    if self._threads > self._unfinished:
                        self._threads -= 1
                        return
            else:
                with self._lock:
                    self._unfinished -= 1
