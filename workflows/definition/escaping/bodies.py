"""Values in a request's body that is written as text."""

import re
from dataclasses import replace

from workflows.definition.escaping.json_text import in_json
from workflows.definition.escaping.markup import in_html, in_xml
from workflows.definition.escaping.pieces import Pieces, encodable, refusal, values_in
from workflows.definition.escaping.urls import in_form
from workflows.definition.media_types import Form, MediaType
from workflows.definition.templates import joined

_BEGINNINGS: dict[Form, re.Pattern[str]] = {
    "json": re.compile(r'\s*(?:[{"]|\[\s*(?:[-\d"{[]|true|false|null|\Z))'),
    "xml": re.compile(r"\s*<"),
    "form": re.compile(r"[\w.%\[\]-]+="),
}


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
