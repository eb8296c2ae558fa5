"""Collects the items of a list that comes in pages. It gives all of them, or fails."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qs, urlsplit

from executions.activities.data.rest.answers import Content
from executions.activities.data.rest.config import RestConfig, with_query
from executions.activities.data.rest.page_paths import offer_of_more, read_page_path, value_at
from executions.connectors.errors import OutboundError
from executions.connectors.http.messages import Reply, Request, moved, parse_url
from workflows.definition.problems import shorten
from workflows.definition.templates import path_text
from workflows.definition.values import MISSING, Json, compact, to_text

_LINK = re.compile(r'<([^<>]*+)>((?>"[^"]*+"|[^,<"])*+)')
_RELATIONS = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]+))', re.IGNORECASE)


@dataclass
class Pages:
    """All of it is JSON, so that it can be saved while the step waits."""

    count: int = 0
    items: list[Json] = field(default_factory=list)
    size: int = 0
    next_url: str = ""
    last_digest: str = ""

    def request(self, first: Request) -> Request:
        if not self.next_url:
            return first
        following = moved(first, self.next_url)
        if (following.headers, following.body) != (first.headers, first.body):
            host = parse_url(self.next_url).netloc.decode()
            raise _broken(f"The next page is at another origin ({host}), which gets no headers or body.")
        # The key stands for one request.
        headers = {name: value for name, value in first.headers.items() if name.lower() != "idempotency-key"}
        return replace(following, headers=headers)

    def add(self, reply: Reply, first: Request, config: RestConfig, most_bytes: int) -> None:
        """Afterwards `next_url` is empty if that was the last page."""
        self.count += 1
        content = Content.of(reply, config.encoding)
        if content.problem:
            raise _broken(f"Page {self.count} cannot be read. {content.problem}")
        document = [] if reply.status == 204 else content.data
        items = [] if reply.status == 204 else _at(document, config.items_path)
        if not isinstance(items, list):
            place = (
                f"has no list at '{config.items_path}'" if config.items_path else "is no list; set itemsPath"
            )
            raise _broken(f"Page {self.count} {'is not JSON' if document is MISSING else place}.")
        text = compact(items).encode(errors="replace")
        digest = hashlib.sha256(text).hexdigest()
        if items and digest == self.last_digest:
            raise _broken(f"Page {self.count} repeats the one before it. Check the pagination's parameter.")
        self.items += items
        self.size, self.last_digest = self.size + len(text), digest
        if self.size > most_bytes:
            limit = f"{most_bytes / 2**20:g} MiB (NODEPILOT_RESULT_LIMIT_MIB)"
            raise _broken(f"The pages are over the limit of {limit} at page {self.count}.")
        if self.count == 1 and config.pagination != "offset":
            _refuse_a_wrong_path(reply, document, items, config)
        if config.pagination == "link":
            self.next_url = _linked_url(reply, document, config)
        elif config.pagination == "offset":
            self.next_url = self._offset_url(first.url, document, items, config)
        else:
            cursor = _at(document, config.cursor_path)
            is_last = cursor is False or cursor in (MISSING, None, "")
            self.next_url = (
                "" if is_last else with_query(first.url, {config.cursor_parameter: to_text(cursor)})
            )
        if self.next_url and self.count >= config.max_pages:
            raise _broken(f"There are more than {config.max_pages:,} pages (maxPages).")

    def _offset_url(self, url: str, document: Json, items: list[Json], config: RestConfig) -> str:
        """A short page proves nothing, since servers cap the size that is asked for."""
        if not items and (not config.total_path or _at(document, config.total_path) in (MISSING, None)):
            return ""
        start = parse_qs(urlsplit(url).query).get(config.offset_parameter, ["0"])[0]
        offset = _whole_number(start, f"The parameter '{config.offset_parameter}'") + len(self.items)
        if config.total_path:
            total = _whole_number(
                _at(document, config.total_path), f"'{config.total_path}' of page {self.count}"
            )
            # Some servers give a negative total when they have not counted.
            if 0 <= total <= offset or (total < 0 and not items):
                return ""
            if not items:
                raise _broken(
                    f"Page {self.count} is empty after {offset:,} items, but the total is {total:,}. "
                    "Leave totalPath out if that is only an estimate."
                )
        return with_query(url, {config.offset_parameter: offset})


def _refuse_a_wrong_path(reply: Reply, document: Json, items: Json, config: RestConfig) -> None:
    """A path that finds nothing on the first page looks like a list of one page, unless it offers more."""
    key, path = (
        ("nextPath", config.next_path) if config.pagination == "link" else ("cursorPath", config.cursor_path)
    )
    has_link = bool(_next_in(reply.headers.get("link", "")))
    if _at(document, path) is not MISSING if path else has_link:
        return
    if (offer := offer_of_more(document, items)) or has_link:
        place = f"at '{shorten(path_text(offer).removeprefix('.'))}'" if offer else "in its Link header"
        looked = f"nothing at '{path}'" if path else "no Link header for it"
        raise _broken(f"Page 1 offers a next page {place}, but has {looked}. Check {key}.")


def _linked_url(reply: Reply, document: Json, config: RestConfig) -> str:
    link = _at(document, config.next_path) if config.next_path else _next_in(reply.headers.get("link", ""))
    if link is MISSING or not link:
        return ""
    if not isinstance(link, str):
        raise _broken(f"The page has no URL at '{config.next_path}', but another kind of value.")
    return str(parse_url(link, base=reply.request.url))


def _next_in(header: str) -> str:
    for url, parameters in _LINK.findall(header):
        if (relations := _RELATIONS.search(parameters)) and "next" in (
            relations[1] or relations[2] or ""
        ).lower().split():
            return str(url)
    return ""


def _at(document: Json, path: str) -> Json:
    return value_at(document, read_page_path(path))


def _whole_number(value: Json, subject: str) -> int:
    if value is MISSING or not re.fullmatch(r"-?[0-9]{1,18}", to_text(value)):
        raise _broken(f"{subject} is not a whole number.")
    return int(value)


def _broken(message: str) -> OutboundError:
    return OutboundError(message, "invalid", was_sent=True)
