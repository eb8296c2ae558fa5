"""The one way from bytes to text."""

import codecs
import re
from collections.abc import Sequence

# UTF-32's marks begin like UTF-16's, so they come first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_XML_DECLARATION = re.compile(rb"""<\?xml\s[^>]{0,100}?encoding\s*=\s*["']([\w.-]{1,40})["']""")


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

    `charset` is what a header or a setting says. `candidates` is for sources that declare nothing.
    """
    declared = declared_charset(content, charset)
    try:
        return content.decode(declared or "utf-8")
    except LookupError:
        raise NotText(f"is in the unknown charset '{declared}'") from None
    except UnicodeError as error:
        place = f" (at byte {error.start + 1:,})" if isinstance(error, UnicodeDecodeError) else ""
        if candidates and not declared:
            from charset_normalizer import from_bytes

            if best := from_bytes(content, cp_isolation=list(candidates)).best():
                return str(best)
        name = (declared or "utf-8").removesuffix("-sig").upper()
        raise NotText(f"is not {name} text{place}") from None
