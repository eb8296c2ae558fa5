"""Values in the text that an edit looks for, and in what replaces it. Regular expressions are .NET's."""

import re

from workflows.definition.escaping.pieces import Pieces, ends_in_escape, filled, refusal, text_of, values_in
from workflows.definition.templates import Placeholder, joined

_GROUP_AT_END = re.compile(r"(?<!\$)((?:\$\$)*)\$([0-9]*)\Z")
_REFERENCE_AT_END = re.compile(r"(?<!\\)(?:\\\\)*\\[0-9]+\Z")


def in_plain_search(pieces: Pieces) -> str:
    for value in values_in(pieces):
        if not value.text:
            raise refusal(value, "is empty, so the pattern would match more than was meant")
    return joined(pieces)


def in_regex(pieces: Pieces) -> str:
    in_plain_search(pieces)
    return filled(pieces, _literal)


def _literal(value: Placeholder, before: str) -> str:
    if ends_in_escape(before):
        raise refusal(value, r"follows a single backslash, which is an escape. Write \\ there")
    # A digit must not lengthen the number of a back reference.
    return ("(?:)" if _REFERENCE_AT_END.search(before) else "") + re.escape(value.text)


def in_replacement(pieces: Pieces) -> str:
    replacement = ""
    for piece in pieces:
        if isinstance(piece, str) or piece.is_raw:
            replacement += text_of(piece)
        else:
            # `$1` before the value 5 must not become group 15, nor a lone `$` group 5.
            replacement = _GROUP_AT_END.sub(_closed, replacement) + piece.text.replace("$", "$$")
    return replacement


def _closed(group: re.Match[str]) -> str:
    return group[1] + (f"${{{group[2]}}}" if group[2] else "$$")
