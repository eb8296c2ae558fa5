"""The settings of a restApi step, and the request that they describe."""

import re
from dataclasses import replace
from typing import Annotated, Literal
from urllib.parse import unquote_plus

from pydantic import Field, ValidationInfo, field_validator

from executions.activities.data.rest.bodies import DEFAULT_TYPE, encoded, form_encoded
from executions.activities.data.rest.page_paths import read_page_path
from executions.connectors.errors import OutboundError
from executions.connectors.http.messages import TOKEN, Proxy, Request
from workflows.definition.config import NodeConfig
from workflows.definition.escaping.pieces import cannot_carry
from workflows.definition.hints import Code, Pick, When, Widget
from workflows.definition.templates import has_template
from workflows.definition.values import Json, parse_or_missing, to_text

_STATUS = re.compile(r"([1-5])xx|([1-5]\d\d)(?:-([1-5]\d\d))?", re.ASCII)
_PAGED = When("pagination", "link", "offset", "cursor")
_BY_OFFSET, _BY_CURSOR = When("pagination", "offset"), When("pagination", "cursor")
_CUSTOM_PROXY = When("proxyMode", "custom")


class RestConfig(NodeConfig):
    url: str = Field(
        min_length=1, description="With http:// or https://. Values are escaped, but for one that begins it."
    )
    method: str = Field(
        default="GET",
        examples=["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"],
        description="Any verb. Only GET and HEAD count as reading.",
    )
    query: dict[str, Json] = Field(
        default={},
        description="Added to the URL, encoded. A list repeats its name; a written null is left out.",
    )
    headers: dict[str, Json] | str = Field(default={}, description="An object, or `Name: value` lines.")
    body: Annotated[Json, Code("json"), Widget("body")] = Field(
        default=None,
        description="A JSON value or text, sent as the Content-Type header says. Not for GET and HEAD.",
    )
    credential_id: Annotated[str, Pick("credential")] = Field(
        default="", description="A stored credential for the Authorization header."
    )
    authentication: Literal["basic", "bearer"] = Field(
        default="basic", description="How the credential is sent. With `bearer`, its password is the token."
    )
    accept_status: str | list[int | str] = Field(
        default="", description="Statuses besides 2xx that are an answer, such as `404, 409` or `4xx`."
    )
    encoding: str = Field(
        default="",
        examples=["windows-1252", "iso-8859-1", "utf-16-le"],
        description="The charset of an answer that declares none, or one that does not fit. Empty: UTF-8.",
    )
    pagination: Literal["none", "link", "offset", "cursor"] = Field(
        default="none", description="Fetch every page. `json` is then the list of all items."
    )
    items_path: Annotated[str, _PAGED] = Field(
        default="",
        description="Where a page has its list, such as `data.items`. Empty: the page is the list.",
    )
    next_path: Annotated[str, When("pagination", "link")] = Field(
        default="", description="Where a page has the next one's URL. Empty: in the Link header."
    )
    offset_parameter: Annotated[str, _BY_OFFSET] = Field(
        default="offset", min_length=1, description="The query parameter for the number of items to skip."
    )
    total_path: Annotated[str, _BY_OFFSET] = Field(
        default="", description="Where a page has the number of all items. Empty: read until a page is empty."
    )
    cursor_path: Annotated[str, _BY_CURSOR] = Field(
        default="", validate_default=True, description="Where a page has the cursor of the next one."
    )
    cursor_parameter: Annotated[str, _BY_CURSOR] = Field(
        default="cursor", min_length=1, description="The query parameter for the cursor."
    )
    max_pages: Annotated[int, _PAGED] = Field(
        default=100, ge=1, le=10_000, description="More pages than these fail the step."
    )
    max_retry_after_seconds: int = Field(
        default=300, ge=0, le=86_400, description="The longest `Retry-After` to wait for; 0 means never wait."
    )
    proxy_mode: Literal["default", "direct", "custom"] = Field(
        default="default", description="The system's proxy, none, or `proxyAddress`."
    )
    proxy_address: Annotated[str, _CUSTOM_PROXY] = Field(
        default="", validate_default=True, description="Such as `http://proxy:3128`."
    )
    no_proxy: Annotated[str | list[str], _CUSTOM_PROXY] = Field(
        default="", description="Hosts, domains and ranges to call directly."
    )

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        if not url.strip().lower().startswith(("http://", "https://")):
            raise ValueError("must begin with http:// or https://")
        return url.strip()

    @field_validator("method")
    @classmethod
    def _is_a_verb(cls, method: str) -> str:
        if not TOKEN.fullmatch(method := method.strip().upper() or "GET"):
            raise ValueError("must be one word, such as GET or POST")
        return method

    @field_validator("headers", mode="before")
    @classmethod
    def _without_old_form(cls, given: Json) -> Json:
        # The original ignores the list of names and values that its old files have.
        return {} if isinstance(given, list) else given

    @field_validator("headers")
    @classmethod
    def _are_headers(cls, given: dict[str, Json] | str) -> dict[str, Json] | str:
        return _read_headers(given) if isinstance(given, str) else given

    @field_validator("accept_status", mode="before")
    @classmethod
    def _are_statuses(cls, given: Json) -> list[str]:
        entries = re.findall(r"[^\s,;\[\]\"]+", to_text(given).lower())
        if not all(_STATUS.fullmatch(entry) or has_template(entry) for entry in entries):
            raise ValueError("must be statuses such as 404, 400-410 or 4xx")
        return entries

    @field_validator("encoding")
    @classmethod
    def _is_a_charset(cls, name: str) -> str:
        try:
            "".encode(name.strip() or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("must be a charset such as windows-1252") from None
        return name.strip()

    @field_validator("items_path", "next_path", "total_path", "cursor_path")
    @classmethod
    def _is_a_path(cls, path: str, info: ValidationInfo) -> str:
        mode = info.data.get("pagination", "none")
        modes = {"next_path": "link", "total_path": "offset", "cursor_path": "cursor"}
        if mode != "none" and modes.get(info.field_name or "", mode) == mode:
            read_page_path(path)
        return path.strip()

    @field_validator("cursor_path", "proxy_address")
    @classmethod
    def _is_there_if_needed(cls, text: str, info: ValidationInfo) -> str:
        key, value = (
            ("pagination", "cursor") if info.field_name == "cursor_path" else ("proxy_mode", "custom")
        )
        if info.data.get(key) == value and not text.strip():
            raise ValueError(f"must not be empty in the mode '{value}'")
        return text.strip()

    def accepts(self, status: int) -> bool:
        matches = filter(None, (_STATUS.fullmatch(str(entry)) for entry in self.accept_status))
        return status // 100 == 2 or any(
            status // 100 == int(match[1])
            if match[1]
            else int(match[2]) <= status <= int(match[3] or match[2])
            for match in matches
        )

    def request(self) -> Request:
        assert isinstance(self.headers, dict)
        bypass = self.no_proxy if isinstance(self.no_proxy, list) else re.findall(r"[^\s,;]+", self.no_proxy)
        request = Request(
            self.method,
            with_query(self.url, self.query),
            {name.strip(): to_text(value) for name, value in self.headers.items()},
            proxy=Proxy(self.proxy_mode, self.proxy_address, bypass),
        )
        if self.body in (None, "") or (request.reads_only and self.body == {}):
            return request
        if request.reads_only:
            raise OutboundError(f"The body {not_with(self.method)}.", "invalid")
        body, content_type = encoded(self.body, content_type_in(self.headers) or DEFAULT_TYPE)
        others = {name: text for name, text in request.headers.items() if name.lower() != "content-type"}
        return replace(request, headers=others | {"Content-Type": content_type}, body=body)


def not_with(method: str) -> str:
    return f"cannot be sent with {method}. Remove it, move its values to query, or choose another method"


def content_type_in(headers: Json) -> str:
    """Of the setting `headers`, which may be invalid."""
    try:
        named = _read_headers(headers) if isinstance(headers, str) else headers
    except ValueError:
        return ""
    pairs = named.items() if isinstance(named, dict) else ()
    return next(
        (to_text(value).strip() for name, value in pairs if name.strip().lower() == "content-type"), ""
    )


def with_query(url: str, values: dict[str, Json]) -> str:
    """Replaces parameters of the same name. The others keep their spelling, which a signature may cover."""
    if not values:
        return url
    start, _, query = url.partition("#")[0].partition("?")
    kept = [pair for pair in query.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in values]
    try:
        added = form_encoded(values)
    except UnicodeEncodeError as error:
        raise OutboundError(
            f"The query {cannot_carry(error.object[error.start], 'UTF-8')}.", "invalid"
        ) from None
    return f"{start}?{'&'.join(filter(None, [*kept, added]))}".removesuffix("?")


def _read_headers(text: str) -> dict[str, Json]:
    if isinstance(parsed := parse_or_missing(text), dict):
        return parsed
    headers: dict[str, Json] = {}
    for number, line in enumerate(text.split("\n"), 1):
        name, colon, value = (part.strip() for part in line.partition(":"))
        if colon:
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        elif name:
            raise ValueError(f"line {number} must look like Name: value")
    return headers
