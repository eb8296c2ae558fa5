"""The path rules that hold on every machine. The script paths.ps1 has those that only it can check."""

import os
import re
import stat
from typing import Annotated

from pydantic import AfterValidator


def check_path(path: str, *, allow_pattern: bool = False) -> None:
    """With `allow_pattern`, the last segment may hold wildcards."""
    if re.match(r"[\\/]{2}", path):
        raise ValueError("UNC paths are not allowed")
    if allow_pattern and re.search(r"[*?][^*?]*[\\/]", path):
        raise ValueError("wildcards are only allowed in the last segment")
    if not allow_pattern and re.search(r"[*?]", path):
        raise ValueError("wildcards are not allowed")
    if re.search(r"[\x00-\x1f\ud800-\udfff]", path):
        raise ValueError("control characters are not allowed")
    if any(part.strip() == ".." for part in re.split(r"[\\/:]", path)):
        raise ValueError("'..' is not allowed")


def plain_path(path: str, *, allow_pattern: bool = False) -> str:
    path = path.strip()  # One that a script printed ends with a line break.
    if not path:
        raise ValueError("must not be empty")
    check_path(path, allow_pattern=allow_pattern)
    return path


def plain_name(name: str) -> str:
    name = plain_path(name)
    if name == "." or re.search(r"[\\/]", name):
        raise ValueError("must be a plain name, without a folder")
    return name


PlainPath = Annotated[str, AfterValidator(plain_path)]


def is_link(status: os.stat_result) -> bool:
    """Windows' junctions count too. `status` must come from `lstat`."""
    is_reparse_point = getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_REPARSE_POINT
    return stat.S_ISLNK(status.st_mode) or bool(is_reparse_point)
