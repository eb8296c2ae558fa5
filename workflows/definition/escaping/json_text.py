"""Values in JSON that is written as text."""

import re

from workflows.definition.escaping.pieces import Pieces, encodable, refusal, text_of
from workflows.definition.templates import Placeholder
from workflows.definition.values import MISSING, compact, parse_or_missing

_QUOTE_OR_ESCAPE = re.compile(r'"|\\.?', re.DOTALL)


def in_json(pieces: Pieces) -> str:
    """Inside quotes a value is text. Outside, it is one JSON value, or text that spells one."""
    parts = []
    is_quoted, open_escape = False, ""
    for piece in pieces:
        if isinstance(piece, str) or piece.is_raw:
            parts.append(text_of(piece))
            marks = _QUOTE_OR_ESCAPE.findall(open_escape + parts[-1])
            is_quoted ^= marks.count('"') % 2 == 1
            open_escape = "\\" if marks[-1:] == ["\\"] else ""
        elif open_escape:
            raise refusal(piece, "follows a single backslash, which would change it. In JSON, write two")
        else:
            parts.append(compact(encodable(piece))[1:-1] if is_quoted else _one_value(piece))
    return "".join(parts)


def _one_value(value: Placeholder) -> str:
    text = encodable(value)
    if not isinstance(value.value, str):
        return compact(value.value)
    if parse_or_missing(text) is MISSING:
        raise refusal(
            value, "stands outside quotes in JSON, and is not one JSON value. For text, put quotes around it"
        )
    return text.removeprefix("\ufeff").strip()
