"""Turns sightings of files into one change per file, once that file is quiet. It does no I/O."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from triggers.types.file_watcher.folder import Stamp


@dataclass(frozen=True)
class Change:
    path: str
    stamp: Stamp
    """For a deleted file, its last one."""
    actions: tuple[str, ...]
    """What it counts as, the most fitting first: a file that replaces another is created and changed."""
    old_path: str = ""


@dataclass
class _Unsettled:
    stamp: Stamp | None
    quiet_since: float
    was_gone: bool = False
    old_path: str = ""


class Tracker:
    def __init__(self, known: dict[str, Stamp], is_wanted: Callable[[str], bool]) -> None:
        """It also follows the files that are not wanted, since one may be renamed to a name that is."""
        self._known, self._is_wanted = known, is_wanted
        self._unsettled: dict[str, _Unsettled] = {}
        self._moved_away: dict[str, Stamp] = {}
        """Known files that are unsettled under a new name, by their old one."""

    @property
    def is_busy(self) -> bool:
        return bool(self._unsettled)

    @property
    def has_files(self) -> bool:
        return bool(self._known)

    def snapshot(self) -> dict[str, Stamp]:
        """A tracker that starts from this finds the unsettled changes again."""
        replaced = {path for path, each in self._unsettled.items() if each.was_gone and each.stamp}
        return self._moved_away | {path: stamp for path, stamp in self._known.items() if path not in replaced}

    def see(self, path: str, stamp: Stamp | None, now: float) -> None:
        """None means that the file is not there."""
        entry = self._unsettled.get(path)
        if entry is None:
            if stamp == self._known.get(path):
                return
            entry = self._unsettled[path] = _Unsettled(stamp, now)
        if stamp != entry.stamp:
            entry.quiet_since = now
        entry.stamp = stamp
        entry.was_gone |= stamp is None

    def see_move(self, old_path: str, path: str, now: float) -> None:
        earlier, stamp = self._unsettled.pop(old_path, None), self._known.pop(old_path, None)
        origin = earlier.old_path if earlier and earlier.old_path else old_path
        if stamp and not (earlier and earlier.was_gone):
            self._moved_away.setdefault(origin, stamp)
        self._unsettled[path] = _Unsettled(earlier.stamp if earlier else stamp, now, old_path=origin)

    def see_all(self, files: Mapping[str, Stamp], now: float) -> None:
        gone = (self._known.keys() | self._unsettled.keys()) - files.keys()
        last_seen = {path: self._last_stamp(path) for path in gone}
        by_identity = {(stamp, stamp.inode): path for path, stamp in last_seen.items() if stamp}
        for path, stamp in files.items():
            if stamp != self._last_stamp(path) and (old_path := by_identity.pop((stamp, stamp.inode), None)):
                self.see_move(old_path, path, now)
            self.see(path, stamp, now)
        for path in gone:
            self.see(path, None, now)

    def quiet_since(self, moment: float) -> dict[str, float]:
        """The unsettled paths that have not changed after this moment, with when they last did."""
        return {
            path: each.quiet_since for path, each in self._unsettled.items() if each.quiet_since <= moment
        }

    def settle(self, path: str) -> Change | None:
        """Accept the path as it was last seen."""
        entry, before = self._unsettled.pop(path), self._known.pop(path, None)
        origin = self._moved_away.pop(entry.old_path, None)
        if entry.stamp is None:
            path, before = (entry.old_path, origin) if origin and not before else (path, before)
            return Change(path, before, ("deleted",)) if before and self._is_wanted(path) else None
        self._known[path] = entry.stamp
        actions: tuple[str, ...] = ()
        if entry.old_path:
            is_new_here = not (origin and self._is_wanted(entry.old_path))
            actions = ("renamed", *["created"] * is_new_here, *["changed"] * bool(before))
        elif before is None:
            actions = ("created",)
        elif entry.was_gone or (entry.stamp != before and entry.stamp.inode != before.inode):
            actions = ("created", "changed")
        elif entry.stamp != before:
            actions = ("changed",)
        return (
            Change(path, entry.stamp, actions, entry.old_path) if actions and self._is_wanted(path) else None
        )

    def _last_stamp(self, path: str) -> Stamp | None:
        entry = self._unsettled.get(path)
        return (entry and entry.stamp) or self._known.get(path)
