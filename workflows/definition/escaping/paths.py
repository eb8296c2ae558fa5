"""Values in the path of a file, a registry key or a task. They must not make it name more than was meant."""

import re

from workflows.definition.escaping.pieces import Pieces, refusal, values_in
from workflows.definition.templates import joined

_NOTHING = " ./\\\r\n\t"
_SEPARATOR = re.compile(r"[\\/]")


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
