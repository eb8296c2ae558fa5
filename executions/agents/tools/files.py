"""The tools that read files: files_list, files_read and files_search."""

import gzip
from base64 import b64decode
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from executions.agents.tools.contract import MARGIN, Arguments, Tool, make_tool
from executions.agents.tools.excerpts import Window, encoding_of, list_lines
from executions.agents.tools.workplace import Workplace
from executions.connectors.stopping import StopToken
from workflows.definition.values import Json

MOST_ENTRIES = 100
MOST_BYTES = 8192
MOST_LINES = 20


class Listing(Arguments):
    """Lists up to 100 entries of a folder, by name."""

    path: str = Field(max_length=4096)
    filter: str = Field(default="*", max_length=200, description="A pattern for names, such as *.log.")


class Reading(Arguments):
    """Reads up to 8192 bytes of a text file."""

    path: str = Field(max_length=4096)
    offset: int = Field(
        default=0, gt=-(2**53), lt=2**53, description="In bytes; negative counts from the end."
    )


class Searching(Arguments):
    """Finds up to 20 lines of a file that hold a literal text, ignoring case."""

    path: str = Field(max_length=4096)
    query: str = Field(min_length=1, max_length=200)
    order: Literal["first", "last"] = Field(default="first", description="Which end to search from.")


@dataclass(frozen=True)
class Part:
    window: Window
    offset: int
    """Where the part that was asked for begins."""
    length: int
    """Of the whole file."""


@dataclass(frozen=True)
class Files:
    """The files that one tool of one agent may read."""

    workplace: Workplace
    allowed: list[str]

    @property
    def reach(self) -> str:
        return f"Allowed paths: {', '.join(self.allowed)}"

    def tool(self, name: str) -> Tool:
        if name == "files_list":
            return make_tool(name, Listing, self._list, self.reach)
        if name == "files_read":
            return make_tool(name, Reading, self._read, self.reach)
        return make_tool(name, Searching, self._search, self.reach)

    def part(self, path: str, offset: int, count: int, margin: int, stop: StopToken) -> Part:
        read = self._run("agent_read.ps1", path, stop, Offset=offset, Count=count, Margin=margin)
        content, encoding = gzip.decompress(b64decode(read["Packed"])), encoding_of(b64decode(read["Mark"]))
        return Part(Window(content, read["Start"], encoding), read["Offset"], read["Length"])

    def _list(self, given: Listing, stop: StopToken) -> str:
        found = self._run(
            "agent_list.ps1", given.path, stop, Filter=given.filter or "*", MostEntries=MOST_ENTRIES
        )
        lines = [
            "\t".join(str(entry[key]) for key in ("name", "kind", "bytes", "modified") if key in entry)
            for entry in found["Entries"]
        ]
        return "\n".join([f"{len(lines)} of {found['Total']} entries (name, kind, bytes, modified)", *lines])

    def _read(self, given: Reading, stop: StopToken) -> str:
        part = self.part(given.path, given.offset, MOST_BYTES, MARGIN, stop)
        first = part.window.boundary(part.offset)
        last = part.window.boundary(first + MOST_BYTES)
        text = part.window.text(first, last, self.workplace.step.mask)
        return f"Bytes {first} to {last} of {part.length}:\n{text}"

    def _search(self, given: Searching, stop: StopToken) -> str:
        options = {"Query": given.query, "Last": given.order == "last", "MostLines": MOST_LINES + 1}
        found = self._run("agent_search.ps1", given.path, stop, Margin=MARGIN, **options)
        encoding, mask = encoding_of(b64decode(found["Mark"])), self.workplace.step.mask
        lines = [
            Window(b64decode(hit["Bytes"]), hit["Start"], encoding).line_at(hit["Offset"], mask)
            for hit in found["Hits"]
        ]
        return list_lines(lines, MOST_LINES)

    def _run(self, script: str, path: str, stop: StopToken, **arguments: Json) -> Json:
        return self.workplace.run(
            script, {"Path": self.workplace.path(path), **arguments}, self.allowed, stop
        )
