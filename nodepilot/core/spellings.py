"""The ways in which a secret can be written: escaped for a URL, JSON, HTML or PowerShell, or in Base64."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from html.entities import codepoint2name

# A shorter piece of Base64 would turn up in unrelated text by chance.
_SHORTEST_BASE64 = 6
_JSON_ESCAPES = {'"': '"', "/": "/", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}
_ENTITIES = codepoint2name | {ord("'"): "apos"}
# PowerShell doubles these inside a string, and takes the typographic quotes for plain ones.
_DOUBLED = "'\"`\u2018\u2019\u201a\u201b\u201c\u201d\u201e"
_PARTS = re.compile(rf"(\\*)(\r?\n|([{_DOUBLED}])\3*|[^\\]|\Z)")
_PLAIN = re.compile("[A-Za-z0-9]+")
_LONGEST_ESCAPE = 32


@dataclass(eq=False)
class Spelling:
    secret: str
    text: str
    is_base64: bool

    def anchors(self) -> list[list[str]]:
        """Plain pieces, which are far quicker to look for. Every match holds all pieces of one list."""
        # Wrapped Base64 has at most one line break in this many characters.
        middle = min(len(self.text), 60) // 2
        parts = (self.text[:middle], self.text[middle : 2 * middle]) if self.is_base64 else (self.text,)
        return [_PLAIN.findall(part) for part in parts]

    def spans(self, text: str, places: list[int] | None) -> Iterator[tuple[int, int]]:
        """The matches around the places where an anchor is, or anywhere."""
        reach = len(self.text) * _LONGEST_ESCAPE
        if places is not None and not self.is_base64 and "\\" not in self.text:
            # Compiling a pattern for each of thousands of secrets would take seconds.
            usual = {place: self._usual_at(text, place) for place in places}
            yield from filter(None, usual.values())
            places = [place for place, span in usual.items() if not span]
        if places is None or len(places) * reach > len(text):
            windows = [(0, len(text))]
        else:
            windows = [(max(place - reach, 0), place + reach) for place in places]
        for start, end in windows:
            yield from (match.span() for match in self._pattern.finditer(text, start, end))

    def _usual_at(self, text: str, place: int) -> tuple[int, int] | None:
        for form in self._usual_forms:
            start = text.find(form, max(place - len(form) + 1, 0), place + len(form))
            if start >= 0:
                return start, start + len(form)
        return None

    @cached_property
    def _usual_forms(self) -> tuple[str, str]:
        return json.dumps(self.text, ensure_ascii=False)[1:-1], self.text

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        if self.is_base64:
            return re.compile(r"\s{0,2}".join(map(_any_base64, self.text)) + "(?:=|%3[Dd]){0,2}")
        parts = _PARTS.findall(self.text)
        return re.compile("".join(_any_escape(len(backslashes), rest) for backslashes, rest, _ in parts))


@lru_cache(maxsize=4096)
def spellings(secret: str) -> tuple[Spelling, ...]:
    # Output is often trimmed, and a pasted secret often ends in a line break.
    pieces = {piece for text in {secret, secret.strip()} for piece in _base64_pieces(text)}
    return Spelling(secret, secret.strip(), False), *(Spelling(secret, piece, True) for piece in pieces)


def _any_escape(backslashes: int, part: str) -> str:
    """A pattern for one character however an encoder wrote it; encoders differ in what they leave alone."""
    if part.endswith("\n"):
        part = f"{_escapes(chr(13))}?{_escapes(chr(10))}"
    elif part and part[0] in _DOUBLED:
        # A backtick may be followed by one more, which escapes the next character.
        part = f"(?>{_escapes(part[0])}{{{len(part)},{2 * len(part) + (part[0] == '`')}}})"
    elif part and not (part.isascii() and part.isalnum()):
        part = _escapes(part)
    if not backslashes:
        return part
    # Atomic, since a backslash could belong to either side, and trying every split takes exponential time.
    encoded = rf"(?i:%5c|&#92;|&#x5c;){{{backslashes}}}"
    return rf"(?>(?:\\{{{backslashes},{4 * backslashes}}}|{encoded}){part})"


def _escapes(character: str) -> str:
    code = ord(character)
    percent = "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogatepass"))
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    # Several backslashes, since JSON is often quoted inside JSON.
    unicode = "".join(rf"\\{{1,2}}u{unit}" for unit in units)
    name = f"|{_ENTITIES[code]}" if code in _ENTITIES else ""
    entity = rf"(?:&amp;|&|\\u0026)(?:#0{{0,3}}{code}|#x0{{0,3}}{code:x}{name});"
    forms = [f"(?i:{percent}|{unicode}|{entity})", re.escape(character)]
    if code > 127 and (ansi := character.encode("cp1252", "ignore")):
        forms.append(f"(?i:%{ansi.hex()})")  # In a form that is sent in Latin-1.
    if character in _JSON_ESCAPES:
        forms.append(r"\\{1,3}" + _JSON_ESCAPES[character])
    if character in '$"\u201c\u201d\u201e':
        forms.append(r"`\\?" + re.escape(character))
    if character == " ":
        forms.append(r"\+")
    return f"(?:{'|'.join(forms)})"


def _any_base64(character: str) -> str:
    return {"+": r"(?:[+-]|%2[Bb]|\\u002[Bb])", "/": r"(?:[/_]|%2[Ff]|\\/)"}.get(character, character)


def _base64_pieces(secret: str) -> Iterator[str]:
    """The secret's Base64 alone, and at each of the three offsets that it can have in a longer text."""
    # PowerShell's -EncodedCommand and .NET's Encoding.Unicode use UTF-16.
    for raw in (secret.encode(encoding, "surrogatepass") for encoding in ("utf-8", "utf-16-le")):
        pieces = [base64.b64encode(raw).decode().rstrip("=")]
        for offset in range(3):
            shifted = base64.b64encode(bytes(offset) + raw).decode()
            # Leave out the characters at either end that also depend on the neighbours.
            pieces.append(shifted[-(-offset * 4 // 3) : (offset + len(raw)) * 4 // 3])
        yield from (piece for piece in pieces if len(piece) >= _SHORTEST_BASE64)
        if len(raw) >= 3:
            yield pieces[0]
