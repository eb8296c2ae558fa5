"""The one way from bytes to text."""

import codecs
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

# UTF-32's marks begin like UTF-16's, so they come first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_XML_DECLARATION = re.compile(rb"""<\?xml\s[^>]{0,100}?encoding\s*=\s*["']([\w.-]{1,40})["']""")
# The library's default of 0.2 refuses the lines that `tree` draws. Random bytes score above 3.
_MOST_CHAOS = 1.5


class NotText(ValueError):
    """Its message continues a sentence that begins with what was read: "The answer is not …"."""


def declared_charset(content: bytes, charset: str | None = None) -> str | None:
    """A byte order mark wins over `charset`, which wins over an XML declaration."""
    marked = next((name for mark, name in _MARKS.items() if content.startswith(mark)), None)
    if marked or charset:
        return marked or charset
    declared = _XML_DECLARATION.match(content)
    # A declaration that can be read as ASCII is not in UTF-16, though .NET writes that into any string.
    return declared[1].decode() if declared and not declared[1].lower().startswith(b"utf") else None


def decode(content: bytes, charset: str | None = None, candidates: Sequence[str] = ()) -> str:
    """In the declared charset, else UTF-8, else the best of `candidates`. Raises NotText.

    `charset` is what a header or a setting says. `candidates` is for sources that declare nothing, the
    likeliest first. With them, UTF-16 without a byte order mark is read too.
    """
    declared = declared_charset(content, charset)
    may_guess = bool(candidates) and not declared
    # ASCII in UTF-16 is valid UTF-8, with a NUL for every second character.
    if may_guess and b"\0" in content:
        if (guessed := _guess(content, ["utf_8", "utf_16_le", *candidates])) is None:
            raise NotText("is not text")
        return guessed
    try:
        return content.decode(declared or "utf-8")
    except LookupError:
        raise NotText(f"is in the unknown charset '{declared}'") from None
    except UnicodeError as error:
        if may_guess and (guessed := _guess(content, candidates)) is not None:
            return guessed
        place = f" (at byte {error.start + 1:,})" if isinstance(error, UnicodeDecodeError) else ""
        name = (declared or "utf-8").removesuffix("-sig").upper()
        raise NotText(f"is not {name} text{place}") from None


def _guess(content: bytes, candidates: Sequence[str]) -> str | None:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=list(candidates), threshold=_MOST_CHAOS, enable_fallback=False)

    # Short texts often score alike, and `best` would then go by the alphabet.
    def rank(match: "CharsetMatch") -> tuple[float, int]:
        names = match.could_be_from_charset
        return match.chaos, next((at for at, name in enumerate(candidates) if name in names), len(candidates))

    return str(min(matches, key=rank)) if matches else None
