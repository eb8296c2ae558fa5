"""Values in a message's headers, addresses and body, where those are written as text."""

import re
from dataclasses import replace

from workflows.definition.escaping.json_text import in_json
from workflows.definition.escaping.markup import in_html, in_xml
from workflows.definition.escaping.pieces import Pieces, encodable, refusal, text_of, values_in
from workflows.definition.escaping.urls import in_form
from workflows.definition.templates import joined
from workflows.definition.web import Form, MediaType

_JSON_OBJECT = re.compile(r'\s*\{\s*"')
_BEGINNINGS: dict[Form, re.Pattern[str]] = {
    "json": re.compile(r'\s*(?:[{"]|\[\s*(?:[-\d"{[]|true|false|null|\Z))'),
    "xml": re.compile(r"\s*<"),
    "form": re.compile(r"[\w.%\[\]-]+="),
}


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


def form_of(media_type: MediaType, beginning: str) -> Form:
    """Where no type is declared, the text that the author wrote first tells it."""
    if media_type.name:
        return media_type.form
    return next((form for form, shape in _BEGINNINGS.items() if shape.match(beginning)), "other")


def in_body(media_type: MediaType, pieces: Pieces) -> str:
    charset = media_type.charset or "utf-8"
    try:
        "".encode(charset)
    except (LookupError, UnicodeError):
        # The request itself reports that.
        return in_body(replace(media_type, charset=None), pieces)
    for value in values_in(pieces):
        text = encodable(value, charset)
        if media_type.boundary and f"--{media_type.boundary}" in text:
            raise refusal(value, "holds the body's boundary, which would add a part")
    form = form_of(media_type, pieces[0] if isinstance(pieces[0], str) else "")
    if form == "form":
        return in_form(pieces, charset)
    return {"json": in_json, "xml": in_xml, "html": in_html}.get(form, joined)(pieces)
