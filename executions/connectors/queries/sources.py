"""Where a query's document comes from: the step's own text, or a file on the server or a target."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from executions.connectors.paths import check_path, is_link
from executions.connectors.queries.errors import QueryError
from workflows.definition.problems import shorten
from workflows.definition.text import NotText, decode

MOST_MIB = 8
MOST_BYTES = MOST_MIB * 1024 * 1024

# Without O_NONBLOCK, opening a named pipe would wait for a writer.
_OPEN_FLAGS = sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK"))


@dataclass(frozen=True)
class Inline:
    text: str

    def __str__(self) -> str:
        return "The content"

    def read(self) -> str:
        if len(self.text.encode(errors="surrogatepass")) > MOST_BYTES:
            raise QueryError(f"{self} is over the limit of {MOST_MIB} MiB.")
        # Output of a script that printed a file may still start with its byte order mark.
        return self.text.removeprefix("\ufeff")


@dataclass(frozen=True)
class File:
    path: Path
    encoding: str = ""

    @classmethod
    def at(cls, path: str, roots: Sequence[str] = (), *, allow_share: bool = False) -> "File":
        """If there are roots, the file must lie under one of them."""
        try:
            check_path(path, allow_share=allow_share)
        except ValueError as error:
            raise QueryError(str(error)) from None
        if os.name != "nt" and re.match(r"[A-Za-z]:[\\/]|[\\/]{2}", path):
            raise QueryError(f"'{shorten(path)}' is a Windows path, but this server does not run Windows.")
        file = cls(Path(os.path.abspath(path)))
        if roots and not any(file.path.is_relative_to(os.path.realpath(root)) for root in roots):
            raise QueryError(f"{file} is outside the folders that NODEPILOT_FILE_ROOTS allows.")
        return file

    def __str__(self) -> str:
        return f"The file '{shorten(self.path, 300)}'"

    def read(self) -> bytes:
        try:
            for part in (*reversed(self.path.parents), self.path):
                if is_link(part.lstat()):
                    raise QueryError(f"{self} is refused, because '{part}' is a link. Use the real path.")
            if not self.path.is_file():
                raise QueryError(f"Not a file: {self.path}")
            with open(self.path, "rb", opener=lambda path, flags: os.open(path, flags | _OPEN_FLAGS)) as file:
                content = file.read(MOST_BYTES + 1)
        except FileNotFoundError:
            raise QueryError(f"{self} does not exist.") from None
        except OSError as error:
            raise QueryError(f"{self} cannot be read: {error.strerror}.") from None
        if len(content) > MOST_BYTES:
            raise QueryError(f"{self} is over the limit of {MOST_MIB} MiB.")
        return content


@dataclass(frozen=True)
class Fetched:
    """A file that was read on another machine."""

    path: str
    content: bytes
    encoding: str = ""

    def __str__(self) -> str:
        return f"The file '{shorten(self.path, 300)}'"

    def read(self) -> bytes:
        return self.content


Source = Inline | File | Fetched


def text_of(source: Source) -> str:
    if isinstance(source, Inline):
        return source.read()
    try:
        return decode(source.read(), source.encoding or None, candidates=("cp1252",))
    except NotText as error:
        raise QueryError(f"{source} {error}. Set `encoding`, or save it as UTF-8.") from None
