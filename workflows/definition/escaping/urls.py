"""Values in a URL, and in a form body."""

import re
from urllib.parse import quote, unquote

from workflows.definition.escaping.pieces import Pieces, encodable, filled, refusal, text_of
from workflows.definition.templates import Placeholder

_HOST = re.compile(r"(?:[\w.-]*|\[[0-9A-Fa-f:.]+\])(?::[0-9]+)?")
_IN_BRACKETS = re.compile(r"[0-9A-Fa-f:.]+")
_AFTER_A_DOMAIN = re.compile(r"[\w-]*(?::[0-9]+)?")
_END_OF_PART = re.compile(r"[/?#]")


def in_url(pieces: Pieces) -> str:
    """A value that begins the URL is taken as it is."""
    url = ""
    in_path: list[tuple[int, Placeholder]] = []
    for index, piece in enumerate(pieces):
        if isinstance(piece, str) or piece.is_raw or not url.strip():
            url += text_of(piece)
            continue
        _, has_scheme, rest = url.partition("://")
        if "?" in url or "#" in url:
            url += _quoted(piece)
        elif "/" in rest:
            in_path.append((len(url), piece))
            url += _quoted(piece)
        elif has_scheme and _precedes_the_host(pieces[index + 1 :]):
            url += _quoted(piece)
        else:
            url += _in_host(piece, rest.rpartition("@")[2])
    for start, value in in_path:
        segment = _END_OF_PART.split(url[url.rfind("/", 0, start) + 1 :], maxsplit=1)[0]
        if unquote(segment.strip()) in ("", ".", ".."):
            raise refusal(
                value, "makes a segment of the URL's path empty, '.' or '..', which is another address"
            )
    return url


def in_form(pieces: Pieces, charset: str = "utf-8") -> str:
    return filled(pieces, lambda value, _: _quoted(value, charset))


def _quoted(value: Placeholder, charset: str = "utf-8") -> str:
    return quote(encodable(value, charset), safe="", encoding=charset)


def _precedes_the_host(following: Pieces) -> bool:
    """The place is in `user:password@`."""
    written = "".join(piece for piece in following if isinstance(piece, str))
    return "@" in _END_OF_PART.split(written, maxsplit=1)[0]


def _in_host(value: Placeholder, before: str) -> str:
    """A host cannot be escaped. After `example.com`, a value with a dot would lead to another domain."""
    goes_on = before[-1:].isalnum()
    shape = _IN_BRACKETS if before == "[" else _AFTER_A_DOMAIN if goes_on and "." in before else _HOST
    if not (value.text or goes_on):
        raise refusal(value, "is empty, but stands for the URL's host or port")
    if not shape.fullmatch(value.text):
        raise refusal(
            value, "stands in the URL's host, and is no name or port. If it is meant to bring more, add | raw"
        )
    return value.text
