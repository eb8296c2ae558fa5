"""Cuts text and files for a model, without leaving part of a secret at the cut."""

import codecs
from collections.abc import Callable
from dataclasses import dataclass

from executions.agents.tools.contract import MARGIN

Mask = Callable[[str], str]

_MOST_LINE_SIDE_BYTES = 300
# What is not UTF-8 in a log from Windows is most often in its western code page.
_ESCAPED_AS_CP1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}


def masked_between(before: str, text: str, after: str, mask: Mask) -> str:
    """The text masked, also where a secret begins before it or ends after it."""
    whole = mask(before + text + after)
    whole = whole[_shared_length(whole, mask(before)) :]
    return whole[: len(whole) - _shared_length(whole[::-1], mask(after)[::-1])]


def _shared_length(one: str, other: str) -> int:
    differing = (index for index, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))


def masked_beginning(text: str, most: int, mask: Mask) -> str:
    if len(text) <= most:
        return mask(text)
    return (
        f"{masked_between('', text[:most], text[most : most + MARGIN], mask)}\n…(cut at {most:,} characters)"
    )


def encoding_of(mark: bytes) -> str:
    """By a file's first two bytes."""
    return {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(mark, "utf-8")


@dataclass(frozen=True)
class Window:
    """Some bytes of a file. Offsets count from the start of the file."""

    content: bytes
    start: int
    encoding: str

    @property
    def end(self) -> int:
        return self.start + len(self.content)

    def boundary(self, offset: int) -> int:
        """The start of the character that holds this byte."""
        offset = min(max(offset, self.start), self.end)
        if self.encoding != "utf-8":
            return offset + offset % 2 if offset == self.start else offset - offset % 2
        for candidate in range(offset, max(offset - 4, self.start - 1), -1):
            if candidate == self.end or self.content[candidate - self.start] & 0xC0 != 0x80:
                return candidate
        return offset

    def text(self, first: int, last: int, mask: Mask) -> str:
        cuts = [self.boundary(offset) for offset in (self.start, first, last, self.end)]
        before, text, after = (self._decode(*cuts[index : index + 2]) for index in range(3))
        return masked_between(before, text, after, mask).removeprefix("\ufeff")

    def line_at(self, offset: int, mask: Mask) -> tuple[int, str]:
        """The line that holds this byte, or of a long one the part around it, and where that begins."""
        newline = "\n".encode(self.encoding)
        at = offset - self.start
        low, high = max(at - _MOST_LINE_SIDE_BYTES, 0), at + _MOST_LINE_SIDE_BYTES
        previous, following = self.content.rfind(newline, low, at), self.content.find(newline, at, high)
        first = self.start + (low if previous < 0 else previous + len(newline))
        return first, self.text(first, self.start + (high if following < 0 else following), mask).rstrip("\r")

    def _decode(self, first: int, last: int) -> str:
        content = self.content[first - self.start : last - self.start]
        errors = "surrogateescape" if self.encoding == "utf-8" else "replace"
        return content.decode(self.encoding, errors).translate(_ESCAPED_AS_CP1252)


def list_lines(lines: list[tuple[int, str]], most: int) -> str:
    """What a search found, of which there may be one line more than is shown."""
    listed = [f"byte {offset}: {text}" for offset, text in dict.fromkeys(lines[:most])]
    return "\n".join([*listed, "…(there are more)"] if len(lines) > most else listed) or "No line matches."
