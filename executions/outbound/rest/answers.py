"""Reading an answer's status line, body and Retry-After."""

from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus

from executions.outbound.http import Reply
from workflows.definition.reading import is_too_deep
from workflows.definition.values import MISSING, Json, parse_or_missing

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


def status_line(status: int) -> str:
    name = str(status)
    with suppress(ValueError):
        name = HTTPStatus(status).name.title().replace("_", "")
    return f"HTTP {status} {_NAMES.get(status, name)}"


def json_of(text: str) -> Json:
    """Null for an empty body, and MISSING for one that is not JSON."""
    data = parse_or_missing(text) if text.strip() else None
    return MISSING if data is MISSING or is_too_deep(data) else data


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
