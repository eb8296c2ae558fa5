"""Values in a WMI query or filter."""

import re

from workflows.definition.escaping.pieces import Pieces, ends_in_escape, filled, refusal
from workflows.definition.templates import Placeholder

# What is closed, and then the string that is still open.
_UP_TO_OPEN_STRING = re.compile(r"""((?:[^'"]|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")*)(['"]?)""", re.DOTALL)
_CONSTANT = re.compile(r"-?[0-9]+(\.[0-9]+)?|true|false", re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_AFTER_LIKE = re.compile(r"\bLIKE\s*\Z", re.IGNORECASE)
_AFTER_A_COMPARISON = re.compile(r"[=<>]\s*\Z")


def in_wql(pieces: Pieces, changes_matches: bool = False) -> str:
    """With `changes_matches`, an empty value may not widen a LIKE."""
    return filled(pieces, lambda value, before: _escaped(value, before, changes_matches))


def _escaped(value: Placeholder, before: str, changes_matches: bool) -> str:
    found = _UP_TO_OPEN_STRING.match(before)
    assert found
    closed, quote, text = found[1], found[2], value.text
    if not quote:
        if _CONSTANT.fullmatch(text) or (_NAME.fullmatch(text) and not _AFTER_A_COMPARISON.search(closed)):
            return text
        raise refusal(
            value, "is no number, but stands outside quotes in WQL. Put quotes around it, or add | raw"
        )
    if ends_in_escape(before):
        raise refusal(value, r"follows a single backslash, which WQL reads as an escape. Write \\ there")
    if _AFTER_LIKE.search(closed):
        if changes_matches and not text:
            raise refusal(value, "is empty, so LIKE would match more than was meant")
        text = re.sub(r"[%_\[]", r"[\g<0>]", text)
    return text.replace("\\", "\\\\").replace(quote, "\\" + quote)
