"""Watches a folder. What it knows of the files is the truth; events and scans only update that."""

import os
import threading
import time
from datetime import UTC, datetime
from pathlib import PurePath

from triggers.types.file_watcher.folder import Folder, FolderError, Stamp, is_open_for_writing, name_pattern
from triggers.types.file_watcher.notifications import Notifications
from triggers.types.file_watcher.tracker import Change, Tracker
from triggers.watching.source import Checkpoint, Event, PollingSource, Published, Report, SourceError
from workflows.definition.values import Json
from workflows.uses import Use

RESCAN_SECONDS = 60
LONGEST_WAIT_FOR_WRITER_SECONDS = 60
"""A file that is quiet for this long counts as settled even if it is still open, as a log may be."""
_IDLE_SECONDS = 2
_BUSY_SECONDS = 0.2
_SHORTEST_PAUSE_SECONDS = 0.05


class FileSource(PollingSource):
    def __init__(self, checkpoint: Checkpoint, report: Report) -> None:
        super().__init__(checkpoint, report)
        self._began_at = time.time()
        self._until: float = (checkpoint.cursor or {}).get("until", checkpoint.since.timestamp())
        """No file that it has dealt with is newer."""
        self._tracker: Tracker | None = None
        self._notifications: Notifications | None = None
        self._identity: tuple[int, int] | None = None
        """Of the folder, while it is there."""
        self._device: int | None = None
        self._scan_at = 0.0
        self._retry_seconds: float = _IDLE_SECONDS
        self._woken = threading.Event()

    def configure(self, published: Published) -> None:
        published.authority.require(Use(None))
        self._config = config = published.config
        self._pattern = name_pattern(config.filter)
        try:
            self._folder: Folder = config.folder()
        except FolderError as error:
            raise SourceError(str(error)) from None

    def poll(self) -> None:
        began = time.monotonic()
        try:
            self._look()
        except FolderError as error:
            # Finding out that a folder holds too many files takes a while.
            self._retry_seconds = max(_IDLE_SECONDS, min((time.monotonic() - began) * 20, RESCAN_SECONDS))
            self._detach()
            raise SourceError(str(error)) from None

    def pause(self) -> None:
        if self._identity is None or self._tracker is None:
            seconds = self._retry_seconds
        elif self._tracker.is_busy:
            seconds = _BUSY_SECONDS
        else:
            seconds = min(self._scan_at - time.monotonic(), _IDLE_SECONDS)
        with self.stopping.calling(self._woken.set):
            self._woken.wait(seconds)
        # A file that is being copied sends thousands of events.
        self.stopping.wait(_SHORTEST_PAUSE_SECONDS)
        self._woken.clear()

    def close(self) -> None:
        """A standby compares the folder with these files, and so misses nothing."""
        if self._tracker:
            files = self._tracker.snapshot().items()
            known = {path: [each.size, each.modified_ns, each.inode] for path, each in files}
            self.report.advance({"until": self._until, "known": known})
        self._detach()

    def _look(self) -> None:
        identity = self._folder.identity()
        if identity != self._identity or (self._notifications and not self._notifications.is_working):
            self._attach(identity)
        notifications = self._notifications
        if notifications and self._tracker:
            notifications.pass_to(self._tracker, time.monotonic())
        if time.monotonic() >= self._scan_at or (notifications and notifications.needs_scan):
            self._scan(identity)
        self._fire_settled()

    def _attach(self, identity: tuple[int, int]) -> None:
        self._detach()
        self._identity, self._scan_at, mode = identity, 0, self._config.mode
        if mode == "native" or (mode == "auto" and not self._folder.is_on_the_network()):
            try:
                self._notifications = Notifications(self._folder, self._woken.set)
            except OSError as error:
                self.report.warns(f"The folder is polled, because it cannot be watched: {error.strerror}.")

    def _detach(self) -> None:
        if self._notifications:
            self._notifications.close()
        self._notifications = self._identity = None

    def _scan(self, identity: tuple[int, int]) -> None:
        if self._notifications:
            self._notifications.needs_scan = False
        files = self._folder.scan()
        if not files and self._tracker and self._tracker.has_files and identity[0] != self._device:
            # Otherwise every file would count as deleted now, and as created when the share is back.
            raise FolderError("The folder is empty and on another device than before. Is its share mounted?")
        self._device = identity[0]
        self._tracker = self._tracker or self._first_tracker(files)
        self._tracker.see_all(files, time.monotonic())
        pause = RESCAN_SECONDS if self._notifications else self._config.polling_interval_seconds
        self._scan_at = time.monotonic() + pause

    def _first_tracker(self, files: dict[str, Stamp]) -> Tracker:
        cursor, is_seamless = self.checkpoint.cursor or {}, self.checkpoint.is_seamless
        watched_from = self._until if is_seamless else self._began_at
        if is_seamless and "known" in cursor:
            known = {path: Stamp(*values) for path, values in cursor["known"].items()}
        else:
            # A time in the future comes from a wrong clock, and says nothing.
            now = time.time()
            known = {path: each for path, each in files.items() if not watched_from < each.touched <= now}
        if is_seamless:
            self.report.advance(self._cursor)
        else:
            start, self._until = self._until, watched_from
            missed = [path for path, each in known.items() if start < each.touched <= watched_from]
            first, last = (datetime.fromtimestamp(each, UTC) for each in (start, watched_from))
            names = sorted(filter(self._is_wanted, missed)) if self._config.watch_type != "deleted" else []
            self.report.skip(first, last, len(names), self._cursor, names)
        return Tracker(known, self._is_wanted)

    def _fire_settled(self) -> None:
        assert self._tracker
        now = time.monotonic()
        quiet_from = now - self._config.settle_seconds
        for path in self._tracker.quiet_since(quiet_from):
            self._tracker.see(path, self._folder.stamp(path), now)
        quiet = self._tracker.quiet_since(quiet_from)
        # If the folder has just gone, its files were not deleted one by one.
        if quiet and self._folder.identity() != self._identity:
            return
        for path, since in sorted(quiet.items(), key=lambda item: (item[1], item[0])):
            if now - since < LONGEST_WAIT_FOR_WRITER_SECONDS and self._is_being_written(path):
                continue
            if change := self._tracker.settle(path):
                self._fire(change)

    def _fire(self, change: Change) -> None:
        self._until = max(self._until, min(change.stamp.touched, time.time()))
        wanted = self._config.watch_type
        action = change.actions[0] if wanted == "any" else wanted
        if action not in change.actions:
            return
        path = PurePath(change.path)
        inputs = {
            "fileAction": action,
            "filePath": change.path,
            "fileName": path.name,
            "fileNameWithoutExtension": path.name.rpartition(".")[0] if "." in path.name else path.name,
            "fileDirectory": str(path.parent),
        }
        if action == "renamed":
            inputs["fileOldPath"] = change.old_path
        identity = f"{action} {change.stamp.size} {change.stamp.modified_ns} {change.path}"
        self.report.fire(Event(identity, inputs, can_recur=True), self._cursor)

    def _is_being_written(self, path: str) -> bool:
        return bool(self._notifications and path in self._notifications.being_written) or is_open_for_writing(
            path
        )

    def _is_wanted(self, path: str) -> bool:
        return self._pattern.match(os.path.basename(path)) is not None

    @property
    def _cursor(self) -> Json:
        return {"until": self._until}
