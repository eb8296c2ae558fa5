"""A request to a webhook, whose body and query are read in the charset and form that it declares."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from email import message_from_bytes, policy
from urllib.parse import parse_qsl

from nodepilot.core.errors import Refusal
from workflows.definition.problems import shorten
from workflows.definition.text import NotText, decode
from workflows.definition.values import Json, compact
from workflows.definition.web import MediaType


@dataclass(frozen=True)
class Call:
    method: str
    full_path: str
    """Unescaped, from the first slash."""
    workflow: str
    """Its name or id."""
    path: str
    """What follows the workflow, without the slashes around it."""
    query: str
    """As on the wire."""
    headers: Mapping[str, str]
    """Found in any case. As in WSGI, each character of a value stands for one byte."""
    body: bytes
    address: str

    def header(self, name: str) -> str:
        return self.headers.get(name, "").strip(" \t")

    def text(self) -> str:
        return _decoded(self.body, MediaType.of(self.header("Content-Type")).charset, "The body")

    def as_json(self, text: str) -> str:
        """The body's text as the mappings see it: a form becomes an object."""
        declared = MediaType.of(self.header("Content-Type"))
        # curl and Windows PowerShell call any body a form, unless they are told otherwise.
        if declared.form == "form" and not text.lstrip().startswith(("{", "[")):
            return compact(grouped(form_fields(self.body, declared.charset, "form field")))
        if declared.form == "multipart":
            return compact(grouped(_parts(self, declared.charset)))
        return text


class Refused(Exception):
    """The caller gets a plain 404. The message is for the workflow's editors, and quotes no secret."""


def form_fields(content: bytes, charset: str | None, kind: str) -> Iterator[tuple[str, str]]:
    # Latin-1 keeps each byte as it is, until the field is decoded under its name.
    raw = content.removeprefix(BOM_UTF8).decode("latin-1")
    for name, value in parse_qsl(raw, keep_blank_values=True, encoding="latin-1"):
        known = _decoded(name.encode("latin-1"), charset or "utf-8", f"The name of a {kind}")
        yield known, _decoded(value.encode("latin-1"), charset or "utf-8", f"The {kind} '{shorten(known)}'")


def _parts(call: Call, charset: str | None) -> Iterator[tuple[str, str]]:
    head = f"Content-Type: {call.header('Content-Type')}\r\n\r\n".encode("latin-1", "replace")
    message = message_from_bytes(head + call.body, policy=policy.HTTP)
    if message.defects:
        raise Refusal("The body is not the multipart form that its Content-Type declares.")
    for part in message.iter_parts():
        name, content = str(part.get_param("name", "", "content-disposition")), part.get_payload(decode=True)
        if isinstance(content, bytes):
            subject = f"The form field '{shorten(name)}'"
            yield name, _decoded(content, part.get_content_charset() or charset, subject)


def grouped(fields: Iterable[tuple[str, str]]) -> dict[str, Json]:
    """A name that is repeated has a list, and so has one that ends in `[]`."""
    values: dict[str, list[str]] = {}
    for name, value in fields:
        values.setdefault(name, []).append(value)
    return {name: each if len(each) > 1 or name.endswith("[]") else each[0] for name, each in values.items()}


def _decoded(content: bytes, charset: str | None, subject: str) -> str:
    try:
        return decode(content, charset)
    except NotText as error:
        raise Refusal(f"{subject} {error}.") from None
