"""Values in XML and HTML."""

import html
import re

from workflows.definition.escaping.pieces import Pieces, cannot_carry, encodable, refusal
from workflows.definition.escaping.urls import in_url
from workflows.definition.templates import Placeholder
from workflows.definition.values import Json, to_text

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NOT_IN_HTML = re.compile("\x00")
# With the text around it, such a value could end the section. Parsers drop a carriage return.
_NOT_IN_CDATA = re.compile(r"\r|\]\]>|\A\]?>|\]\Z")
_WORD = re.compile(r"[\w.:#%-]+")
_WORDS = re.compile(r"[\w .,#%-]*")
_LINK = re.compile(r"""\s(?:href|src)\s*=\s*["'](https?://[^"']*)\Z""", re.IGNORECASE)
_HOLDS_CODE = re.compile(r"(?:script|style)\b", re.IGNORECASE)

# For each place, what leads out of it. A group's name is the next place.
_EXITS = {
    "text": re.compile(r"(?P<cdata><!\[CDATA\[)|(?P<comment><!--)|(?P<tag><(?=[^\W\d]|[/!?]|\Z))"),
    "tag": re.compile(r"""(?P<text>>)|=\s*(?:(?P<double>")|(?P<single>'))"""),
    "double": re.compile('(?P<tag>")'),
    "single": re.compile("(?P<tag>')"),
    "cdata": re.compile(r"(?P<text>\]\]>)"),
    "comment": re.compile("(?P<text>-->)"),
    "code": re.compile("(?P<tag><)(?=/(?:script|style))", re.IGNORECASE),
}


def in_xml(pieces: Pieces) -> str:
    return _Document(is_html=False).joined(pieces)


def in_html(pieces: Pieces) -> str:
    return _Document(is_html=True).joined(pieces)


def markup_text(value: Json) -> str:
    """`ConvertTo-Html` gives a list of lines, which as JSON would be no markup."""
    is_lines = isinstance(value, list) and value and all(isinstance(line, str) for line in value)
    return "\n".join(value) if is_lines and value[0].startswith("<") else to_text(value)


class _Document:
    def __init__(self, *, is_html: bool) -> None:
        self._is_html = is_html
        self._place = "text"
        self._tag = ""
        """What has been read of the current tag, after its `<`."""

    def joined(self, pieces: Pieces) -> str:
        parts = []
        for piece in pieces:
            if isinstance(piece, str):
                parts.append(piece)
            elif piece.is_raw:
                parts.append(markup_text(piece.value) if self._place == "text" else piece.text)
            else:
                parts.append(self._escaped(piece))
            self._read(parts[-1])
        return "".join(parts)

    def _read(self, text: str) -> None:
        done = 0
        while found := _EXITS[self._place].search(text, done):
            is_in_tag = self._place in ("tag", "double", "single")
            self._tag = self._tag + text[done : found.end()] if is_in_tag else ""
            self._place, done = found.lastgroup or "", found.end()
            if self._is_html and self._place == "text" and _HOLDS_CODE.match(self._tag):
                self._place = "code"
        if self._place in ("tag", "double", "single"):
            self._tag += text[done:]

    def _escaped(self, value: Placeholder) -> str:
        text, place = encodable(value), self._place
        if found := (_NOT_IN_HTML if self._is_html else _NOT_IN_XML).search(text):
            raise refusal(value, cannot_carry(found[0], "HTML" if self._is_html else "XML"))
        if place == "tag" and not _WORD.fullmatch(text):
            raise refusal(value, "stands in a tag without quotes, and is not one word. Put quotes around it")
        if place == "code" and not _WORDS.fullmatch(text):
            raise refusal(
                value, "stands in a style or script, where it cannot be escaped. Add | raw if it is code"
            )
        if place == "cdata" and not self._is_html:
            return f"]]>{_with_entities(text)}<![CDATA[" if _NOT_IN_CDATA.search(text) else text
        if place == "comment":
            return _with_entities(text).replace("-", "&#45;")
        if place not in ("double", "single"):
            return _with_entities(text)
        if self._is_html and (link := _LINK.search(self._tag)):
            text = in_url([link[1], value]).removeprefix(link[1])
        # XML reads these as spaces in an attribute.
        return _with_entities(text).replace("\n", "&#10;").replace("\t", "&#9;")


def _with_entities(text: str) -> str:
    return html.escape(text).replace("\r", "&#13;")
