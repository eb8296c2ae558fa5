"""Masks known secrets, also where they were URL-encoded, JSON-escaped or Base64-encoded on the way."""

import base64
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

MASK = "***"

# A shorter piece of Base64 would turn up in unrelated text by chance.
_SHORTEST_BASE64 = 6
_JSON_ESCAPES = {'"': '"', "/": "/", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = frozenset(secret for secret in secrets if secret.strip())

    def including(self, secrets: Iterable[str]) -> "Redactor":
        secrets = self._secrets.union(secrets)
        return self if secrets == self._secrets else Redactor(secrets)

    @cached_property
    def _searches(self) -> list[tuple[str, "_Spelling", str]]:
        return [
            (anchor, spelling, secret)
            for secret in self._secrets
            for spelling in _spellings(secret)
            for anchor in spelling.anchors
        ]

    def narrowed_to(self, text: str) -> "Redactor":
        """Only the secrets that this text may hold, which is far quicker for masking its many parts."""
        return Redactor(secret for anchor, _, secret in self._searches if anchor in text)

    def spans(self, text: str, found: set[str] | None = None) -> list[tuple[int, int]]:
        """Where the text holds secrets. They may overlap."""
        spans = []
        for anchor, spelling, secret in self._searches if text else ():
            if anchor in text:
                for match in spelling.pattern.finditer(text):
                    spans.append(match.span())
                    if found is not None:
                        found.add(secret)
        return spans

    def mask(self, text: str, found: set[str] | None = None) -> str:
        """The text without secrets. Those that it held are added to `found`."""
        spans = self.spans(text, found)
        pieces: list[str] = []
        done = 0
        # Overlapping secrets become one mask, so that no piece of either remains.
        for start, end in sorted(spans):
            if start >= done:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join(pieces) + text[done:] if pieces else text

    def mask_json(self, value: Any, found: set[str] | None = None) -> Any:
        if not self._secrets or value is None or isinstance(value, bool):
            return value
        if isinstance(value, dict):
            return {self.mask(key, found): self.mask_json(item, found) for key, item in value.items()}
        if isinstance(value, list):
            return [self.mask_json(item, found) for item in value]
        masked = self.mask(str(value), found)
        return value if masked == str(value) else masked


@dataclass
class _Spelling:
    text: str
    is_base64: bool

    @cached_property
    def anchors(self) -> set[str]:
        """Plain pieces, one of which every match holds. Looking for those first is far quicker."""
        # Wrapped Base64 has at most one line break in this many characters.
        middle = min(len(self.text), 60) // 2
        parts = (self.text[:middle], self.text[middle : 2 * middle]) if self.is_base64 else (self.text,)
        return {max(re.findall("[A-Za-z0-9]*", part), key=len) for part in parts}

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        if self.is_base64:
            return re.compile(r"\s{0,2}".join(map(_any_base64, self.text)) + "(?:=|%3[Dd]){0,2}")
        parts = re.findall(r"(\\*)(\r?\n|[^\\]|\Z)", self.text)
        return re.compile("".join(_any_escape(len(backslashes), rest) for backslashes, rest in parts))


@lru_cache(maxsize=4096)
def _spellings(secret: str) -> tuple[_Spelling, ...]:
    # Output is often trimmed, and a pasted secret often ends in a line break.
    pieces = {*_base64_pieces(secret), *_base64_pieces(secret.strip())}
    return _Spelling(secret.strip(), False), *(_Spelling(piece, True) for piece in pieces)


def _any_escape(backslashes: int, part: str) -> str:
    """A pattern for one character however an encoder wrote it; encoders differ in what they leave alone."""
    if part.endswith("\n"):
        part = f"{_escapes(chr(13))}?{_escapes(chr(10))}"
    elif part and not (part.isascii() and part.isalnum()):
        part = _escapes(part)
    if not backslashes:
        return part
    # Atomic, since a backslash could belong to either side, and trying every split takes exponential time.
    return rf"(?>(?:\\{{{backslashes},{4 * backslashes}}}|(?:%5[Cc]){{{backslashes}}}){part})"


def _escapes(character: str) -> str:
    percent = "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogatepass"))
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    # Several backslashes, since JSON is often quoted inside JSON.
    unicode = "".join(rf"\\{{1,2}}u{unit}" for unit in units)
    forms = [re.escape(character), f"(?i:{percent}|{unicode})"]
    if character in _JSON_ESCAPES:
        forms.append(r"\\{1,3}" + _JSON_ESCAPES[character])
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
