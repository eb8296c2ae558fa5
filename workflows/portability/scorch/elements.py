"""The XML of an export, as small trees. Each runbook and each setting is handed over when it ends."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.parsers import expat

from nodepilot.core.errors import Refusal
from workflows.definition.problems import shorten
from workflows.definition.reading import MIB
from workflows.definition.text import declared_charset
from workflows.definition.values import Json

MOST_EXPORT_BYTES = 300 * MIB
MOST_PART_BYTES = 32 * MIB
MOST_LEVELS = 100
HEAD_BYTES = _CHUNK = 64 * 1024
_CUT_OFF = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}


@dataclass(slots=True)
class Element:
    tag: str
    content: str = ""
    children: list["Element"] = field(default_factory=list)

    def all(self, path: str) -> list["Element"]:
        found = [self]
        for tag in path.split("/"):
            found = [child for each in found for child in each.children if child.tag == tag]
        return found

    def raw(self, tag: str) -> str:
        return next((child.content for child in self.children if child.tag == tag), "")

    def text(self, tag: str) -> str:
        return self.raw(tag).strip()

    def guid(self, tag: str) -> str:
        return plain_id(self.raw(tag))

    def flag(self, tag: str, default: bool = False) -> bool:
        text = self.text(tag).lower()
        return text in ("true", "1") if text else default

    def number(self, tag: str) -> int | None:
        text = self.text(tag)
        return int(text) if re.fullmatch(r"-?[0-9]{1,12}", text) else None

    def below(self, tag: str) -> Iterator["Element"]:
        """At any depth."""
        for child in self.children:
            yield from [child] if child.tag == tag else child.below(tag)

    def nested(self, tag: str) -> "Element":
        """A child with its content as elements, whether or not that is escaped as text."""
        child = next(iter(self.all(tag)), Element(tag))
        if child.children or not child.content.strip():
            return child
        builder = _Builder(streams=False)
        try:
            builder.parser.Parse(child.content.strip(), True)
        except (expat.ExpatError, Refusal) as error:
            raise Unreadable(f"its {tag} cannot be read ({str(error).rstrip('.')})") from None
        return Element(tag, children=builder.open[0].children)

    def as_json(self) -> Json:
        if not self.children:
            return self.content
        values: dict[str, list[Json]] = {}
        for child in self.children:
            if value := child.as_json():
                values.setdefault(child.tag, []).append(value)
        return {tag: listed[0] if len(listed) == 1 else listed for tag, listed in values.items()}


class Unreadable(Exception):
    """One activity or link cannot be translated. The text goes on from "because"."""


@dataclass(frozen=True)
class Part:
    section: str
    """Policies, Variables, Schedules and so on."""
    folders: tuple[str, ...]
    element: Element


def plain_id(text: str) -> str:
    return text.strip().strip("{}").lower()


def looks_like_xml(head: bytes) -> bool:
    return head.decode(json.detect_encoding(head), errors="ignore").lstrip().startswith("<")


def parts_of(file: IO[bytes]) -> Iterator[Part]:
    """Reads from the start. It refuses a bad file only on reaching the fault."""
    file.seek(0)
    chunk, builder = file.read(_CHUNK), _Builder(streams=True)
    if chunk.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        raise Refusal("This is a compressed archive. Unpack it, and import the .ois_export file in it.")
    if not looks_like_xml(chunk):
        raise Refusal(
            "This is not a SCOrch export: it is not XML." if chunk.strip() else "The file is empty."
        )
    # Editors change a file's encoding and leave its declaration, so the parser only gets text.
    encoding = _encoding_of(chunk)
    decoder, read, last_part_at = codecs.getincrementaldecoder(encoding)(), 0, 0
    try:
        while chunk:
            text = decoder.decode(chunk)
            builder.parser.Parse(text if read else text.lstrip(), False)
            read += len(chunk)
            if builder.parts:
                last_part_at = read
            elif read - last_part_at > MOST_PART_BYTES:
                raise Refusal(f"A runbook in the file is over the limit of {MOST_PART_BYTES // MIB} MiB.")
            while builder.parts:
                yield builder.parts.pop(0)
            chunk = file.read(_CHUNK)
        builder.parser.Parse("", True)
    except UnicodeError:
        name = encoding.removesuffix("-sig").upper()
        raise Refusal(f"The file is not valid {name}. Save it as UTF-8 or UTF-16.") from None
    except expat.ExpatError as error:
        place = f"line {error.lineno}, column {error.offset + 1}"
        if error.code in _CUT_OFF:
            raise Refusal(f"The file is cut off at {place}. Export or copy it again.") from None
        raise Refusal(f"The file is not valid XML: {expat.ErrorString(error.code)} at {place}.") from None


def _encoding_of(head: bytes) -> str:
    """For reading in pieces, since an export can be too large for `decode`."""
    # The JSON module's rule for UTF-16 without a byte order mark holds for any text that begins in ASCII.
    name = declared_charset(head.lstrip()) or json.detect_encoding(head)
    try:
        "<".encode(name)
    except (LookupError, UnicodeError):
        raise Refusal(f"The file is in the unknown charset '{name}'. Save it as UTF-8 or UTF-16.") from None
    return name


class _Builder:
    def __init__(self, *, streams: bool) -> None:
        self.open, self.parts = [Element("")], list[Part]()
        self._streams, self._texts = streams, list[str]()
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartDoctypeDeclHandler = self._refuse_dtd
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._texts.append

    def _refuse_dtd(self, *_: object) -> None:
        raise Refusal("The file has a DTD (<!DOCTYPE …>), which no SCOrch export has. It is refused.")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if self._streams and len(self.open) == 1 and tag != "ExportData":
            raise Refusal(f"This is not a SCOrch export: it begins with <{shorten(tag)}>, not <ExportData>.")
        if len(self.open) > MOST_LEVELS:
            raise Refusal(f"The XML is nested too deeply; the limit is {MOST_LEVELS} levels.")
        self._texts.clear()
        self.open.append(Element("" if attributes.get("datatype") == "null" else tag))

    def _end(self, tag: str) -> None:
        element = self.open.pop()
        element.content = "" if element.children else "".join(self._texts)
        self._texts.clear()
        if self._streams and tag in ("Policy", "Object", "Folder") and (section := self._section()):
            if tag != "Folder":
                folders = tuple(each.text("Name") for each in self.open if each.tag == "Folder")
                self.parts.append(Part(section, folders, element))
        elif element.tag and (element.children or element.content):
            self.open[-1].children.append(element)

    def _section(self) -> str:
        """Empty inside a runbook or a setting."""
        tags = [each.tag for each in self.open[2:]]
        if "Policy" in tags or "Object" in tags:
            return ""
        return next((tag for tag in tags if tag not in ("GlobalSettings", "GlobalConfigurations")), "Other")
