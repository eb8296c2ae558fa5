"""Reading an answer's status line, body, headers and Retry-After."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from http import HTTPStatus

from executions.connectors.http.messages import Reply
from workflows.definition.reading import is_too_deep
from workflows.definition.secret_names import SHORTEST_MASKED_EVERYWHERE
from workflows.definition.text import NotText
from workflows.definition.values import MISSING, WITHHELD_OUTPUT, Json, parse_or_missing

# Workflows compare the status line, so where .NET and Python name a status differently, .NET wins.
_NAMES = {
    200: "OK",
    226: "IMUsed",
    413: "RequestEntityTooLarge",
    414: "RequestUriTooLong",
    416: "RequestedRangeNotSatisfiable",
    418: "418",
    422: "UnprocessableEntity",
}
_COOKIE_VALUE = re.compile(r"(?:^|,)\s*[^\s=;,]+=([^\s;,]{12,})")


@cache
def status_line(status: int) -> str:
    name = str(status)
    with suppress(ValueError):
        name = HTTPStatus(status).name.title().replace("_", "")
    return f"HTTP {status} {_NAMES.get(status, name)}"


@dataclass(frozen=True)
class Content:
    """An answer's body."""

    text: str = ""
    data: Json = MISSING
    """Null for an empty body, and MISSING for one that is not JSON."""
    problem: str = ""
    """Why there is no text."""

    @classmethod
    def of(cls, reply: Reply, encoding: str) -> "Content":
        try:
            text = reply.text(encoding) if reply.body else ""
        except NotText as error:
            hint = "If it is text in another charset, set config.encoding."
            return cls(problem=f"The answer's body of {len(reply.body):,} bytes {error}. {hint}")
        data = parse_or_missing(text) if text.strip() else None
        return cls(text, MISSING if data is MISSING or is_too_deep(data) else data)

    @property
    def withheld(self) -> dict[str, str]:
        """The reason goes on in the sentence of whoever reads."""
        why = self.problem.replace("The", "the", 1).removesuffix(".")
        return {WITHHELD_OUTPUT: why} if why else {}


def secrets_in_headers(reply: Reply) -> Iterator[str]:
    """Those that their names do not give away. A short cookie's value alone would garble other texts."""
    for name in ("set-cookie", "authorization"):
        if len(value := reply.headers.get(name, "")) >= SHORTEST_MASKED_EVERYWHERE:
            yield value
    yield from _COOKIE_VALUE.findall(reply.headers.get("set-cookie", ""))


def retry_after_seconds(reply: Reply, now: datetime) -> float | None:
    value = reply.headers.get("retry-after", "").strip()
    if value.isascii() and value.replace(".", "", 1).isdecimal():
        return float(value)
    if (until := _moment(value)) is None:
        return None
    # By the server's own clock, if it tells it.
    return max((until - (_moment(reply.headers.get("date", "")) or now)).total_seconds(), 0)


def _moment(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
