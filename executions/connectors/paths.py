"""The path rules that hold on every machine. The script paths.ps1 has those that only it can check."""

import os
import re
import stat
from typing import Annotated

from pydantic import AfterValidator

_SHARE = re.compile(r"[\\/]{2}(\w[\w.$-]*)[\\/]([^\\/*?]*[^\\/*?. ])(?:[\\/]|\Z)")
_NAMES_ANOTHER_ITEM = 0x20000000
"""The bit that the reparse tags of symbolic links and junctions have."""


def share_of(path: str) -> str:
    r"""`\\server\share` for a UNC path, else empty. Raises ValueError for what only begins like one."""
    if not re.match(r"[\\/]{2}", path):
        return ""
    found = _SHARE.match(path)
    if re.match(r"[\\/]{2}[.?][\\/]", path) or (found and found[2].lower() in ("pipe", "mailslot", "ipc$")):
        raise ValueError("device paths are not allowed")
    if not found:
        raise ValueError(r"a UNC path must begin with \\server\share")
    return rf"\\{found[1]}\{found[2]}"


def check_path(path: str, *, allow_pattern: bool = False, allow_share: bool = False) -> None:
    """With `allow_pattern`, the last segment may hold wildcards."""
    if share_of(path) and not allow_share:
        raise ValueError("UNC paths are not allowed")
    if allow_pattern and re.search(r"[*?][^*?]*[\\/]", path):
        raise ValueError("wildcards are only allowed in the last segment")
    if not allow_pattern and re.search(r"[*?]", path):
        raise ValueError("wildcards are not allowed")
    if re.search(r"[\x00-\x1f\ud800-\udfff]", path):
        raise ValueError("control characters are not allowed")
    if any(part.strip() == ".." for part in re.split(r"[\\/:]", path)):
        raise ValueError("'..' is not allowed")


def plain_path(path: str, *, allow_pattern: bool = False, allow_share: bool = True) -> str:
    """A step opens a share only once `allowed_shares` has passed it."""
    path = path.strip()  # One that a script printed ends with a line break.
    if not path:
        raise ValueError("must not be empty")
    check_path(path, allow_pattern=allow_pattern, allow_share=allow_share)
    return path


def plain_name(name: str) -> str:
    name = plain_path(name)
    if name == "." or re.search(r"[\\/]", name):
        raise ValueError("must be a plain name, without a folder")
    return name


PlainPath = Annotated[str, AfterValidator(plain_path)]


def is_link(status: os.stat_result) -> bool:
    """Windows' junctions count too, but not its deduplicated or OneDrive files. `status` is from `lstat`."""
    return stat.S_ISLNK(status.st_mode) or bool(getattr(status, "st_reparse_tag", 0) & _NAMES_ANOTHER_ITEM)
