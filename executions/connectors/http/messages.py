"""HTTP requests, their URLs and proxies, and replies."""

import base64
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from ipaddress import ip_network
from typing import TYPE_CHECKING, Literal

from executions.connectors.errors import OutboundError
from executions.connectors.policy import folded, is_this_server, literal, split_port
from workflows.definition.text import NotText, declared_charset, decode
from workflows.definition.web import MediaType

if TYPE_CHECKING:
    import httpx2

READING_METHODS = ("GET", "HEAD")
TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")

_FOR_ANY_ORIGIN = ("accept", "content-type", "user-agent")
_FRAMING = ("content-length", "transfer-encoding")
_WITH_A_LENGTH = ("POST", "PUT", "PATCH", "QUERY")
_ZONE = re.compile(rb"%[^\]]*(?=\])")
_DEFAULT_HEADERS = {"Accept": "*/*", "Accept-Encoding": "gzip, deflate", "User-Agent": "NodePilot"}
_CONTROL_CODE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True)
class Proxy:
    """`default` is the system's: HTTPS_PROXY, HTTP_PROXY and NO_PROXY, or on Windows the registry."""

    mode: Literal["default", "direct", "custom"] = "default"
    address: str = ""
    bypass: Sequence[str] = ()

    def address_for(self, scheme: str, host: str, port: int) -> str:
        """Empty for a direct call."""
        address = ""
        if self.mode == "custom" and not any(_is_bypassed_by(entry, host, port) for entry in self.bypass):
            address = self.address.strip()
        elif self.mode == "default" and not is_this_server(host):
            from urllib.request import getproxies, proxy_bypass

            system = getproxies()
            address = system.get(scheme) or system.get("all", "")
            if address and proxy_bypass(f"{host}:{port}"):
                return ""
        return f"http://{address}" if address and "://" not in address else address


def _is_bypassed_by(entry: str, host: str, port: int) -> bool:
    """An entry is a domain with all below it, a pattern with `*`, an address or a range."""
    pattern, only_port = split_port(entry.strip())
    if only_port not in (None, port):
        return False
    if address := literal(host):
        with suppress(ValueError):
            return address in ip_network(pattern, strict=False)
    return fnmatchcase(folded(host), pattern) or f".{folded(host)}".endswith(f".{pattern.lstrip('.')}")


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes | None = field(default=None, repr=False)
    proxy: Proxy = field(default=Proxy(), repr=False)
    is_trusted: bool = False
    """An administrator set the URL, so the address policy does not apply to a direct call."""

    @property
    def reads_only(self) -> bool:
        return self.method in READING_METHODS

    @cached_property
    def parsed_url(self) -> "httpx2.URL":
        return parse_url(self.url)

    def with_defaults(self, headers: Mapping[str, str]) -> "Request":
        """Adds those of the headers that it does not have, whatever their case."""
        present = {name.lower() for name in self.headers}
        added = {name: value for name, value in headers.items() if name.lower() not in present}
        return replace(self, headers={**self.headers, **added})

    def wire_headers(self) -> list[tuple[bytes, bytes]]:
        url = self.parsed_url
        login = {"Authorization": basic(url.username, url.password)} if url.userinfo else {}
        given = {name.lower() for name in self.headers}
        # An IPv6 address's zone means nothing to the server.
        headers = [] if "host" in given else [(b"Host", _ZONE.sub(b"", url.netloc))]
        added = [each for each in (_DEFAULT_HEADERS | login).items() if each[0].lower() not in given]
        for name, value in (*self.headers.items(), *added):
            if not TOKEN.fullmatch(name):
                raise OutboundError(f"{name[:60]!r} is not the name of a header.", "invalid")
            if _CONTROL_CODE.search(value.strip()):
                raise OutboundError(f"The header {name} holds a line break or a control code.", "invalid")
            if name.lower() not in _FRAMING:
                headers.append((name.encode(), value.strip().encode()))
        if self.body or self.method.upper() in _WITH_A_LENGTH:
            headers.append((b"Content-Length", b"%d" % len(self.body or b"")))
        return headers


@dataclass(frozen=True)
class Reply:
    request: Request
    """The last one, if there were redirects."""
    status: int
    headers: Mapping[str, str]
    """By lower-case name."""
    body: bytes = field(repr=False)

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_write_sent_elsewhere(self) -> bool:
        """After a 301 or 302, nobody can tell whether the server acted, or wants the write at another URL."""
        return self.status in (301, 302) and not self.request.reads_only

    def text(self, encoding: str = "") -> str:
        """In the charset that it declares, else in `encoding`, else in UTF-8. Raises NotText."""
        declared = MediaType.of(self.headers.get("content-type", ""))
        # Some servers add their default charset to every type.
        charset = declared_charset(self.body, None if declared.is_binary else declared.charset)
        try:
            text = decode(self.body, charset or encoding)
        except NotText:
            if not (charset and encoding):
                raise
            text = decode(self.body, encoding)
        if "\0" in text:
            raise NotText("is not text (it holds null bytes)")
        return text


def moved(request: Request, location: str) -> Request:
    """The request for another URL, which may be relative. Another origin gets no body and no secrets."""
    url = str(parse_url(location, base=request.url))
    if origin_of(url) == origin_of(request.url):
        return replace(request, url=url)
    headers = {name: value for name, value in request.headers.items() if name.lower() in _FOR_ANY_ORIGIN}
    return replace(request, url=url, headers=headers, body=None, is_trusted=False)


def origin_of(url: "str | httpx2.URL") -> tuple[str, str, int]:
    parsed = parse_url(url) if isinstance(url, str) else url
    return parsed.scheme, parsed.raw_host.decode(), parsed.port or (443 if parsed.scheme == "https" else 80)


def parse_url(text: str, base: str = "") -> "httpx2.URL":
    import httpx2

    subject = "The URL that the server pointed to" if base else "The URL"
    try:
        url = httpx2.URL(base).join(text) if base else httpx2.URL(text)
    except (httpx2.InvalidURL, ValueError) as error:
        raise OutboundError(f"{subject} is not valid: {error}", "invalid") from None
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise OutboundError(f"{subject} must begin with http:// or https:// and a host.", "invalid")
    if url.port is not None and not 0 < url.port < 65536:
        raise OutboundError(f"{subject} has a port outside 1 to 65535.", "invalid")
    return url


def basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode(errors="replace")).decode()
