"""A request's body, in the form and charset that its content type declares."""

import secrets
from collections.abc import Iterator
from urllib.parse import quote, urlencode

from executions.connectors.errors import OutboundError
from workflows.definition.escaping.pieces import cannot_carry
from workflows.definition.problems import shorten
from workflows.definition.text import declared_charset
from workflows.definition.values import Json, compact, to_text
from workflows.definition.web import MediaType

DEFAULT_TYPE = "application/json; charset=utf-8"

# These declare no form, so a value goes in its usual text form.
_WITHOUT_FORM = ("text/plain", "application/octet-stream")
_ONE_VALUE_A_LINE = ("ndjson", "jsonl")
_IN_A_FIELD_NAME = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})


def encoded(body: Json, content_type: str) -> tuple[bytes, str]:
    """The bytes, and the content type to send with them."""
    declared = MediaType.of(content_type)
    charset = declared.charset or "utf-8"
    try:
        if why := mismatch(body, declared):
            raise OutboundError(f"The body {why}.", "invalid")
        if isinstance(body, str):
            charset = declared_charset(body[:200].encode("ascii", "replace"), declared.charset) or charset
        elif declared.form == "form":
            return form_encoded(body, charset).encode("ascii"), content_type
        elif declared.form == "multipart":
            boundary = secrets.token_hex(16)
            return _multipart(body, boundary).encode(charset), f"{declared.name}; boundary={boundary}"
        elif isinstance(body, list) and declared.name.endswith(_ONE_VALUE_A_LINE):
            body = "".join(f"{compact(item)}\n" for item in body)
        return to_text(body).encode(charset), content_type
    except LookupError:
        raise OutboundError(f"The body is to be in the unknown charset '{charset}'.", "invalid") from None
    except UnicodeEncodeError as error:
        why = cannot_carry(error.object[error.start], charset.upper())
        raise OutboundError(f"The body {why}.", "invalid") from None


def mismatch(body: Json, declared: MediaType) -> str:
    """Why the value cannot be sent as that type, if it cannot."""
    if declared.form in ("form", "multipart") and not isinstance(body, str | dict):
        return f"must be an object of names and values, or text, to be sent as {declared.name}"
    takes_values = declared.form in ("json", "form", "multipart") or declared.name in ("", *_WITHOUT_FORM)
    if isinstance(body, dict | list) and not takes_values:
        return f"is an object or a list, which cannot be sent as {shorten(declared.name)}. Write it as text"
    return ""


def form_encoded(values: dict[str, Json], charset: str = "utf-8") -> str:
    """Raises UnicodeEncodeError."""
    return urlencode(list(_fields(values)), quote_via=quote, encoding=charset, errors="strict")


def _fields(values: dict[str, Json]) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        items = value if isinstance(value, list) else [value]
        yield from ((name, to_text(item)) for item in items if item is not None)


def _multipart(values: dict[str, Json], boundary: str) -> str:
    parts = (
        f'--{boundary}\r\nContent-Disposition: form-data; name="{name.translate(_IN_A_FIELD_NAME)}"\r\n'
        f"\r\n{text}\r\n"
        for name, text in _fields(values)
    )
    return f"{''.join(parts)}--{boundary}--\r\n"
