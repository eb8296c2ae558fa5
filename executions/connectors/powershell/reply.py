"""Reads what the wrapper sends back."""

import binascii
import re
from base64 import b64decode
from collections.abc import Iterator
from dataclasses import dataclass, field

from executions.connectors.powershell.captured import Captured

# PowerShell takes microseconds over each line, so a flood of short ones would be slow to fill the byte limit.
MOST_LINES = 1_000_000

_PLACE = re.compile(r" \(line (\d+)\)$", re.MULTILINE)


class FrameReader:
    """Picks the lines `<tag> <kind> <Base64 text>` out of a stream, and drops everything else."""

    def __init__(self, tag: str) -> None:
        self._prefix = f"{tag} ".encode()
        self._line = bytearray()

    def feed(self, chunk: bytes) -> Iterator[tuple[str, str]]:
        *ended, rest = chunk.split(b"\n")
        for piece in ended:
            line, self._line = self._line + piece, bytearray()
            if line.startswith(self._prefix):
                kind, _, payload = line[len(self._prefix) :].partition(b" ")
                try:
                    text = b64decode(payload.rstrip(b"\r"), validate=True).decode(errors="replace")
                except binascii.Error:
                    yield "Garbled", ""
                else:
                    yield kind.decode(errors="replace"), text
        self._line += rest
        if not self._line.startswith(self._prefix):
            # Enough to see that it is no frame, however long the line gets.
            del self._line[len(self._prefix) :]


@dataclass
class Reply:
    """What a script has produced so far."""

    limit: int
    captured: Captured = field(init=False)
    warnings: list[str] = field(default_factory=list)
    exit_code: int = 0
    is_programs_code: bool = False
    """The exit code is the last program's, and was not given to `exit`."""
    failed_programs: dict[int, int] = field(default_factory=dict)
    """If the script never looks at exit codes: each one but 0, with the line where it first came."""
    line: int | None = None
    """That of the first error."""
    failed: bool = False
    """The script raised or wrote an error."""
    refused: bool = False
    """The script did not start, because it does not parse or has a template in an impossible place."""
    overflow: str = ""
    """If the script passed a limit on its result, the message that names it. Its process must be ended."""
    done: bool = False
    _texts: dict[str, list[str]] = field(default_factory=lambda: {"Output": [], "Errors": [], "Trace": []})
    _size: int = 0
    _lines: int = 0

    def __post_init__(self) -> None:
        self.captured = Captured(self.limit)

    @property
    def output(self) -> str:
        return self._text("Output")

    @property
    def error(self) -> str:
        return self._text("Errors")

    @property
    def trace(self) -> str:
        return self._text("Trace")

    def take(self, kind: str, text: str) -> None:
        if self.overflow:
            return
        match kind:
            case "Output" | "Errors":
                self._lines += text.count("\n") + 1
                if self._lines > MOST_LINES:
                    self.overflow = f"The script wrote more than the limit of {MOST_LINES:,} lines."
                elif self._fits(text):
                    self._texts[kind].append(text)
            case "Trace":
                self._texts[kind].append(text)
            case "Warnings":
                if self._fits(text):
                    self.warnings += text.split("\0")
            case "Variable":
                self.captured.take_variable(text)
            case "Items":
                self.captured.take_items(text)
            case "Secret":
                self.captured.secrets.add(text)
            case "Captured":
                self.captured.finish()
            case "Line":
                self.line = int(text)
            case "NoExit":
                self.is_programs_code = True
            case "Program":
                code, line = map(int, text.split())
                self.failed_programs[code] = line
            case "ExitCode":
                self.exit_code = int(text or 0)
            case "Failed":
                self.failed = True
            case "Refused":
                self.refused = self.failed = True
                self.line = next(map(int, _PLACE.findall(text)), None)
                self._texts["Errors"].append(_PLACE.sub("", text))
            case "Garbled":
                self.failed = True
                self._texts["Errors"].append("Part of the script's result was damaged on its way back.")
            case "Overflow":
                self.overflow = self._too_large()
            case "Backlog":
                self.overflow = (
                    "A program wrote output faster than the script read it, "
                    f"and the backlog passed the limit of {text} MiB. Send its output to a file instead."
                )
            case "Done":
                self.done = True

    def _fits(self, text: str) -> bool:
        # The wrapper counts characters, which is quick and bounds its memory. The limit is in bytes.
        self._size += len(text.encode())
        if self._size > self.limit:
            self.overflow = self._too_large()
        return not self.overflow

    def _too_large(self) -> str:
        return f"The script's result is larger than the limit of {self.limit / 2**20:g} MiB."

    def _text(self, kind: str) -> str:
        return "\n".join(self._texts[kind]).rstrip("\r\n")
