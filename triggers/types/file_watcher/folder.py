"""A folder on the server that may be watched, and the files in it."""

import os
import re
import stat
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from pathlib import Path, PureWindowsPath

import psutil

from executions.connectors.paths import check_path, is_link
from workflows.definition.problems import shorten

MOST_FILES = 100_000

_SYSTEM_FOLDER = re.compile(
    r"/$|/(proc|sys|dev|boot|etc|(usr/)?(s?bin|lib(32|64)?))(/|$)"
    r"|[a-z]:/(windows|program files( \(x86\))?)(/|$)"
)
_NETWORK_FILE_SYSTEM = re.compile(r"nfs|cifs|smb|fuse\.|9p|virtiofs|afpfs|ceph|gluster|drvfs|webdav")


class FolderError(Exception):
    """The message is for the operator."""


@dataclass(frozen=True, slots=True)
class Stamp:
    """Two are equal if the content seems to be. Some shares make inode numbers up, so those do not count."""

    size: int
    modified_ns: int
    inode: int = field(default=0, compare=False)
    touched: float = field(default=0, compare=False)
    """When it was last written, or moved here, as far as the file system tells."""


def watchable_path(path: str) -> str:
    """Raises ValueError. It looks at the text alone, since the watcher may run on another host."""
    path = path.strip()
    if re.match(r"[\\/]{2}[.?][\\/]", path):
        raise ValueError("must not be a device path")
    is_share = re.match(r"[\\/]{2}", path)
    check_path(path[2:] if is_share else path)
    if not (path.startswith("/") or PureWindowsPath(path).is_absolute()):
        raise ValueError("must be a full path")
    if not is_share and _SYSTEM_FOLDER.match(re.sub(r"[\\/](\.?[\\/])*", "/", f"{path}/").lower()):
        raise ValueError("must not be a system folder")
    return path


def name_pattern(wildcards: str) -> re.Pattern[str]:
    """As on Windows: only * and ? are special, case is ignored, and *.* also matches a name without a dot."""
    wildcards = "*" if wildcards.strip() in ("", "*.*") else wildcards.strip()
    return re.compile(translate(wildcards.replace("[", "[[]")), re.IGNORECASE)


class Folder:
    def __init__(self, path: str, *, is_recursive: bool, roots: Sequence[str] = ()) -> None:
        self._shown = f"The folder '{shorten(path, 300)}'"
        if os.name != "nt" and not path.startswith("/"):
            raise FolderError(f"{self._shown} has a Windows path, but this server does not run Windows.")
        self.path, self.is_recursive = os.path.abspath(path), is_recursive
        self._roots = roots

    def identity(self) -> tuple[int, int]:
        """Its device and inode, once it is known to be there and allowed."""
        own = Path(self.path)
        try:
            for part in (*reversed(own.parents), own):
                if is_link(status := part.lstat()):
                    raise FolderError(
                        f"{self._shown} is refused, because '{part}' is a link. Use the real path."
                    )
        except OSError as error:
            raise self._unreadable(error) from None
        if not stat.S_ISDIR(status.st_mode):
            raise FolderError(f"{self._shown} is a file.")
        if self._roots and not any(own.is_relative_to(os.path.realpath(root)) for root in self._roots):
            raise FolderError(f"{self._shown} is outside the folders that NODEPILOT_FILE_ROOTS allows.")
        return status.st_dev, status.st_ino

    def is_on_the_network(self) -> bool:
        if self.path.startswith("\\\\"):
            return True
        own = Path(self.path)
        mounts = [each for each in psutil.disk_partitions(all=True) if own.is_relative_to(each.mountpoint)]
        mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
        return bool(mount and (_NETWORK_FILE_SYSTEM.match(mount.fstype) or "remote" in mount.opts.split(",")))

    def scan(self) -> dict[str, Stamp]:
        """Every plain file, by its full path. Links are not followed."""
        files: dict[str, Stamp] = {}
        folders = [self.path]
        for folder in folders:
            try:
                for name in os.listdir(folder):
                    status = _status_of(path := os.path.join(folder, name))
                    if stamp := _stamp_of(status):
                        files[path] = stamp
                    elif (
                        self.is_recursive and status and stat.S_ISDIR(status.st_mode) and not is_link(status)
                    ):
                        folders.append(path)
                    if len(files) + len(folders) > MOST_FILES + 1:
                        raise FolderError(f"{self._shown} holds more than the limit of {MOST_FILES:,} files.")
            except OSError as error:
                if folder == self.path or not isinstance(error, FileNotFoundError | PermissionError):
                    raise self._unreadable(error) from None
        return files

    def stamp(self, path: str) -> Stamp | None:
        """None unless it is a plain file."""
        try:
            return _stamp_of(_status_of(path))
        except OSError as error:
            raise self._unreadable(error) from None

    def _unreadable(self, error: OSError) -> FolderError:
        if isinstance(error, FileNotFoundError):
            return FolderError(f"{self._shown} does not exist.")
        return FolderError(f"{self._shown} cannot be read: {error.strerror}.")


def is_open_for_writing(path: str) -> bool:
    """Only Windows can be asked. There a copy has its full size from the start."""
    if sys.platform == "win32":
        import _winapi

        share_only_with_readers, sharing_violation = 1, 32
        try:
            handle = _winapi.CreateFile(
                path, _winapi.GENERIC_READ, share_only_with_readers, 0, _winapi.OPEN_EXISTING, 0, 0
            )
        except OSError as error:
            return error.winerror == sharing_violation
        _winapi.CloseHandle(handle)
    return False


def _status_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None


def _stamp_of(status: os.stat_result | None) -> Stamp | None:
    if status is None or not stat.S_ISREG(status.st_mode):
        return None
    # On Windows, st_ctime is the time of creation. Elsewhere it cannot be set, and so never lies.
    touched = max(status.st_ctime, status.st_mtime) if os.name == "nt" else status.st_ctime
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ino, touched)
