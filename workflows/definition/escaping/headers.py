"""Values in HTTP headers and mail addresses that are written as text."""

import re

from workflows.definition.escaping.json_text import in_json
from workflows.definition.escaping.pieces import Pieces, encodable, refusal, text_of

_JSON_OBJECT = re.compile(r'\s*\{\s*"')


def in_headers(pieces: Pieces) -> str:
    """For a JSON object, or `Name: value` lines. A template on a line of its own brings whole lines."""
    if isinstance(pieces[0], str) and _JSON_OBJECT.match(pieces[0]):
        return in_json(pieces)
    text = ""
    for index, piece in enumerate(pieces):
        if not (isinstance(piece, str) or piece.is_raw):
            before, after = text.rpartition("\n")[2].strip(), _up_to("\n", pieces[index + 1 :])
            # A script's output often ends in a line break.
            value = encodable(piece) if after else encodable(piece).rstrip()
            if (before or after) and "\n" in value:
                raise refusal(piece, "holds a line break, which would add a header")
            if after and ":" not in before and ":" in value:
                raise refusal(piece, "holds a colon, but stands in a header's name")
        text += text_of(piece)
    return text


def in_addresses(pieces: Pieces) -> str:
    """A template between commas brings whole addresses. One that is part of an address cannot add another."""
    text = ""
    for index, piece in enumerate(pieces):
        if not (isinstance(piece, str) or piece.is_raw):
            is_quoted = text.count('"') % 2
            is_part = re.split("[,;]", text)[-1].strip() or _up_to("[,;]", pieces[index + 1 :])
            if (is_quoted or is_part) and (found := re.search('"' if is_quoted else '[",;<>]', piece.text)):
                raise refusal(piece, f"is part of one address or name, and holds a '{found[0]}'")
        text += text_of(piece)
    return text


def _up_to(separator: str, following: Pieces) -> str:
    written = "".join(piece if isinstance(piece, str) else "{}" for piece in following)
    return re.split(separator, written, maxsplit=1)[0].strip()
