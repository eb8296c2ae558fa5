"""The operating system's events for a folder. They only say where to look, so a lost one costs only time."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from triggers.types.file_watcher.folder import Folder
from triggers.types.file_watcher.tracker import Tracker

_MOST_QUEUED = 100_000


class Notifications(FileSystemEventHandler):
    def __init__(self, folder: Folder, wake: Callable[[], None]) -> None:
        """Raises OSError if the system has no watch to spare."""
        self._folder, self._wake = folder, wake
        self._queue: deque[FileSystemEvent] = deque()
        self._opened: set[str] = set()
        self.being_written: set[str] = set()
        """Only Linux tells."""
        self.needs_scan = False
        self._is_deleted = False
        self._observer = Observer()
        try:
            self._observer.schedule(self, folder.path, recursive=folder.is_recursive)
            self._observer.start()
        except OSError:
            self.close()
            raise

    @property
    def is_working(self) -> bool:
        return not self._is_deleted and all(each.is_alive() for each in self._observer.emitters)

    def close(self) -> None:
        with suppress(OSError, RuntimeError):
            self._observer.stop()

    def dispatch(self, event: FileSystemEvent) -> None:
        """On the observer's thread."""
        if event.event_type == "events_lost" or len(self._queue) >= _MOST_QUEUED:
            self.needs_scan = True
        elif not event.is_directory:
            self._queue.append(event)
        elif event.event_type in ("deleted", "moved") and event.src_path == self._folder.path:
            self._is_deleted = True
        elif event.event_type in ("created", "deleted", "moved") and self._folder.is_recursive:
            self.needs_scan = True
        else:
            return
        self._wake()

    def pass_to(self, tracker: Tracker, now: float) -> None:
        touched = set()
        for kind, path, new_path in self._take():
            if kind in ("deleted", "moved", "closed"):
                self.being_written.discard(path)
            if kind == "opened":
                self._opened.add(path)
            elif kind in ("closed", "closed_no_write", "deleted", "moved"):
                self._opened.discard(path)
            elif kind == "modified" and path in self._opened:
                self.being_written.add(path)
            if kind == "moved" and path and new_path:
                tracker.see_move(path, new_path, now)
            elif kind == "deleted":
                tracker.see(path, None, now)
            if kind not in ("opened", "closed_no_write"):
                touched |= {path, new_path}
        for path in touched - {""}:
            tracker.see(path, self._folder.stamp(path), now)

    def _take(self) -> Iterator[tuple[str, str, str]]:
        for _ in range(len(self._queue)):
            event = self._queue.popleft()
            yield event.event_type, os.fsdecode(event.src_path), os.fsdecode(event.dest_path)
