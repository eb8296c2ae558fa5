"""logs_collect and logs_search: copies of files that a step's agents can search again and again."""

import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import IO

from django.conf import settings
from pydantic import Field

from executions.agents.tools.contract import MARGIN, Arguments, Refused, Tool, ToolFailed, make_tool
from executions.agents.tools.excerpts import Mask, Window, list_lines
from executions.agents.tools.files import Files
from executions.connectors.stopping import StopToken

MOST_COLLECTED_BYTES = 250_000_000
_BLOCK = 4 * 2**20


class Collecting(Arguments):
    """Copies a log file as it is now, and gives its artifactId for logs_search."""

    path: str = Field(max_length=4096)


class Searching(Arguments):
    """Finds the lines of a collected log that hold a literal text, ignoring case."""

    artifact_id: str
    query: str = Field(min_length=1, max_length=200)
    max_matches: int = Field(default=20, ge=1, le=100)


@dataclass(frozen=True)
class _Copy:
    file: IO[bytes]
    encoding: str


class Logs:
    """The copies are files without a name, so the system deletes them even after a crash."""

    def __init__(self, sizes: list[int], cleanup: ExitStack, mask: Mask) -> None:
        """`sizes` has the bytes of each log collected so far, and is part of the step's saved state."""
        self._sizes, self._cleanup, self._mask = sizes, cleanup, mask
        self._copies: dict[str, _Copy] = {}
        self._lock = threading.Lock()

    def collect_tool(self, files: Files) -> Tool:
        def collect(given: Collecting, stop: StopToken) -> str:
            return self._collect(files, given.path, stop)

        return make_tool("logs_collect", Collecting, collect, files.reach, seconds=None)

    def search_tool(self) -> Tool:
        return make_tool("logs_search", Searching, self._search)

    def _collect(self, files: Files, path: str, stop: StopToken) -> str:
        part = files.part(path, 0, _BLOCK, 0, stop)
        length, content = part.length, part.window.content
        with self._lock:
            if sum(self._sizes) + length > MOST_COLLECTED_BYTES:
                raise Refused(
                    f"the file has {length:,} bytes, and a step may collect {MOST_COLLECTED_BYTES:,} in all."
                )
            self._sizes.append(length)
            artifact = f"log-{len(self._sizes)}"
        try:
            file = self._cleanup.enter_context(tempfile.TemporaryFile(dir=settings.NODEPILOT_HOME))  # noqa: SIM115
            while content and file.write(content[: length - file.tell()]) and file.tell() < length:
                content = files.part(path, file.tell(), _BLOCK, 0, stop).window.content
        except OSError as error:
            raise ToolFailed(f"The copy could not be stored: {error.strerror}.") from None
        self._copies[artifact] = _Copy(file, part.window.encoding)
        return f"Collected {file.tell():,} bytes. artifactId: {artifact}"

    def _search(self, given: Searching, stop: StopToken) -> str:
        if not (copy := self._copies.get(given.artifact_id)):
            raise ToolFailed(f"There is no collected log '{given.artifact_id}', or no longer. Collect it.")
        lines = self._lines(copy, given.query, stop)
        return list_lines(list(islice(lines, given.max_matches + 1)), given.max_matches)

    def _lines(self, copy: _Copy, query: str, stop: StopToken) -> Iterator[tuple[int, str]]:
        wanted = re.compile(re.escape(query.encode(copy.encoding, "replace")), re.IGNORECASE)
        offset = 0
        while True:
            stop.check()
            start = max(offset - MARGIN, 0)
            with self._lock:
                copy.file.seek(start)
                window = Window(copy.file.read(_BLOCK + 2 * MARGIN), start, copy.encoding)
            end = min(offset + _BLOCK, window.end)
            if offset >= end:
                return
            while (found := wanted.search(window.content, offset - start)) and start + found.start() < end:
                low = max(found.start() - MARGIN, 0)
                around = Window(window.content[low : found.start() + MARGIN], start + low, copy.encoding)
                yield around.line_at(start + found.start(), self._mask)
                line_end = window.content.find(b"\n", found.end())
                offset = window.end if line_end < 0 else start + line_end
            offset = max(offset, end)
