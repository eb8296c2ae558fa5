"""Values in the steps that work on files, which must not reach more than was meant.

They stand in the path of a file, a registry key or a task, in the text that an edit looks for, or in what
replaces that. Regular expressions are .NET's.
"""

import re

from workflows.definition.escaping.pieces import Pieces, ends_in_escape, filled, refusal, text_of, values_in
from workflows.definition.templates import Placeholder, joined

_NOTHING = " ./\\\r\n\t"
_SEPARATOR = re.compile(r"[\\/]")
_GROUP_AT_END = re.compile(r"(?<!\$)((?:\$\$)*)\$([0-9]*)\Z")
_REFERENCE_AT_END = re.compile(r"(?<!\\)(?:\\\\)*\\[0-9]+\Z")


def names_nothing(text: str) -> bool:
    return not text.strip(_NOTHING)


def in_path(pieces: Pieces) -> str:
    """A value may bring several segments. One that begins the path may be `.`, but not empty."""
    for index, value in enumerate(pieces):
        if isinstance(value, str) or value.is_raw:
            continue
        before, after = joined(pieces[:index]), joined(pieces[index + 1 :])
        if not before and value.text.strip():
            continue
        segments = _SEPARATOR.split(before)[-1] + value.text + _SEPARATOR.split(after)[0]
        is_before_a_root = not before and bool(_SEPARATOR.match(after.lstrip()))
        if is_before_a_root or names_nothing(segments) or {".", ".."} & set(_SEPARATOR.split(segments)):
            raise refusal(value, "makes a segment of the path empty, '.' or '..', which names another place")
    return joined(pieces)


def in_path_pattern(pieces: Pieces) -> str:
    """`*` and `?` have no escape."""
    has_wildcards = any(re.search(r"[*?]", piece) for piece in pieces if isinstance(piece, str))
    for value in values_in(pieces):
        if re.search(r"[*?]", value.text):
            raise refusal(value, "holds a wildcard. Add | raw if it is meant as a pattern")
        if has_wildcards and not value.text.strip():
            raise refusal(value, "is empty, so the pattern would match more than was meant")
    return in_path(pieces)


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
