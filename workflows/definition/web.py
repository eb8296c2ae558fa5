"""What a Content-Type header declares, and what the URL of a model or an MCP server must look like."""

import re
from dataclasses import dataclass
from typing import Literal

Form = Literal["json", "xml", "html", "form", "multipart", "other"]

_PARAMETER = re.compile(r';\s*([\w-]+)\s*=\s*(?:"([^"]*)"|([^\s;,]+))')
_BINARY = re.compile(r"(?:image|audio|video|font)/|application/(?:pdf|g?zip|octet-stream)\Z")


@dataclass(frozen=True)
class MediaType:
    name: str
    """In lower case; empty if none is declared."""
    charset: str | None = None
    boundary: str = ""

    @classmethod
    def of(cls, header: str) -> "MediaType":
        parameters = {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(header)}
        charset = re.sub(r"[^\w.:-]", "", parameters.get("charset", ""))[:40]
        return cls(header.partition(";")[0].strip().lower(), charset or None, parameters.get("boundary", ""))

    @property
    def form(self) -> Form:
        if re.search(r"json(?!\w)|jsonl", self.name):
            return "json"
        if self.name.endswith(("/xml", "+xml")):
            return "xml"
        named: dict[str, Form] = {
            "text/html": "html",
            "application/x-www-form-urlencoded": "form",
            "multipart/form-data": "multipart",
        }
        return named.get(self.name, "other")

    @property
    def is_binary(self) -> bool:
        return self.form == "other" and bool(_BINARY.match(self.name))


def flaw_in_url(text: str) -> str:
    """The rest of a sentence about the URL, or nothing. It never quotes the URL, which may hold a key."""
    import httpx2

    try:
        url = httpx2.URL(text)
        is_web = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 65536
    except (httpx2.InvalidURL, ValueError):
        is_web = False
    if not is_web or any(character.isspace() for character in text):
        return "must look like https://host/path or http://host:port/path."
    if url.userinfo:
        return "must not hold a user name or password."
    return ""
