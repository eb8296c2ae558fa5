"""Values in a JSONPath or an XPath. Each stays one value, and cannot change what the query asks."""

import re

from workflows.definition.escaping.pieces import Pieces, ends_in_escape, filled, refusal, text_of
from workflows.definition.templates import Escaper, Placeholder, joined
from workflows.definition.values import compact

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
_JSONPATH_NAME = re.compile(r"[\w@$#:-]+")
_XML_NAME = re.compile(r"[^\W\d][\w.-]*(?::[^\W\d][\w.-]*)?")
_AFTER_COMPARISON = re.compile(r"[=<>]\s*$")
_NO_NAME = "stands outside quotes, and is no single name or number. For a part of the query, add `| raw`"


def unless_alone(escaper: Escaper) -> Escaper:
    """A template with only a line break around it, as an editor leaves one, is still the whole document."""

    def escape(pieces: Pieces) -> str:
        solid = [piece for piece in pieces if not isinstance(piece, str) or piece.strip()]
        return joined(solid) if len(solid) == 1 else escaper(pieces)

    return escape


def in_jsonpath(pieces: Pieces) -> str:
    return filled(pieces, _for_jsonpath)


def _for_jsonpath(value: Placeholder, before: str) -> str:
    rest = re.sub(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|=~\s*/(?:[^/\\]|\\.)*/""", "_", before, flags=re.S)
    opened = re.search(r"""=~\s*['"]?/|['"]""", rest)
    if opened and ends_in_escape(rest):
        raise refusal(value, "follows a single backslash, which would change it. Write two")
    if opened:
        is_pattern, mark = opened[0].endswith("/"), opened[0].strip("=~/ \t\r\n")
        text = re.sub(r"[^\w\s]| ", r"\\\g<0>", value.text) if is_pattern else value.text
        return _in_quotes(text, mark) if mark else text
    if _AFTER_COMPARISON.search(rest):
        is_literal = value.text in ("true", "false", "null") or _NUMBER.fullmatch(value.text)
        if isinstance(value.value, list | dict):
            raise refusal(value, "is a list or an object, which a filter cannot compare")
        return value.text if is_literal else compact(value.value)
    if _NUMBER.fullmatch(value.text) and not rest.endswith("."):
        return value.text
    if _JSONPATH_NAME.fullmatch(value.text) and not rest.rstrip().endswith("["):
        return value.text
    if rest.rstrip().endswith("[") and isinstance(value.value, str) and value.text:
        return compact(value.value)
    raise refusal(value, f"{_NO_NAME}; for any key, write ['{value.written}']")


def _in_quotes(text: str, mark: str) -> str:
    quoted = compact(text)[1:-1]
    return (
        quoted
        if mark == '"'
        else re.sub(r"\\.|'", lambda m: {'\\"': '"', "'": "\\'"}.get(m[0], m[0]), quoted)
    )


def in_xpath(pieces: Pieces) -> str:
    """XPath has no escapes, so a literal is written anew once its end is known."""
    written, mark, literal = "", "", ""
    for piece in pieces:
        if not (isinstance(piece, str) or piece.is_raw):
            if mark:
                literal += piece.text
            else:
                written += _for_xpath(piece, written)
            continue
        for character in text_of(piece):
            if not mark and character in "'\"":
                mark = character
            elif character == mark:
                written, mark, literal = written + _xpath_literal(literal), "", ""
            elif mark:
                literal += character
            else:
                written += character
    return written + mark


def _for_xpath(value: Placeholder, before: str) -> str:
    if _NUMBER.fullmatch(value.text):
        # XPath's numbers are floating point, so a long id is compared as text.
        is_long_id = len(value.text) > 15 and value.text.isdigit() and re.search(r"[^<>]=\s*$", before)
        return _xpath_literal(value.text) if is_long_id else value.text
    if _AFTER_COMPARISON.search(before):
        return _xpath_literal(value.text)
    if _XML_NAME.fullmatch(value.text):
        return value.text
    raise refusal(value, _NO_NAME)


def _xpath_literal(text: str) -> str:
    if "'" not in text:
        return f"'{text}'"
    return "concat('" + text.replace("'", "',\"'\",'") + "')"
